import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import { ClusterTrainingRuntime, PersistentVolumeClaim, Secret, TrainingRuntime } from "@remuda/core/resources";
import { whoAmI } from "../identity.ts";
import { queueViewOf } from "../queues/queues.ts";
import type { References } from "./plan.ts";
import type { SecretVariable } from "./program.ts";
import type { RunSettings, SecretUse } from "./settings.ts";

/** Looks up what the settings name, so that a typo is an error now and not a job that holds GPUs and never starts. */
export async function lookUp(kube: Kube, namespace: string, settings: RunSettings): Promise<References> {
  const { secrets = [], volumes = [], runtime: runtimeName } = settings;
  const [view, user, variables, runtime] = await Promise.all([
    settings.timeLimit === undefined ? undefined : queueViewOf(kube, namespace),
    whoAmI(kube).catch(ignore(isForbidden)),
    Promise.all(secrets.map((secret) => variablesOf(kube, namespace, secret))),
    runtimeName ? findRuntime(kube, namespace, runtimeName) : undefined,
    ...volumes.map(({ claim }) => checkClaim(kube, namespace, claim).catch(ignore(isForbidden))),
  ]);
  return { user, secretVariables: variables.flat(), runtime, hasQueue: view !== undefined };
}

async function variablesOf(kube: Kube, namespace: string, { name, only }: SecretUse): Promise<SecretVariable[]> {
  const secret = await kube.client(Secret).get({ namespace, name });
  if (!secret) throw new Error(`--secret: there is no Secret ${name} in namespace ${namespace}`);
  const keys = Object.keys(secret.data ?? {});
  if (only && !keys.includes(only.key))
    throw new Error(`--secret: Secret ${name} has no key ${only.key}; it has ${keys.join(", ")}`);
  return only ? [{ name, ...only }] : keys.map((key) => ({ name, key, variable: key }));
}

async function checkClaim(kube: Kube, namespace: string, name: string): Promise<void> {
  if (await kube.client(PersistentVolumeClaim).get({ namespace, name })) return;
  throw new Error(`--volume: there is no PersistentVolumeClaim ${name} in namespace ${namespace}`);
}

/** The namespace's own runtime of that name, or else the cluster's. */
async function findRuntime(kube: Kube, namespace: string, name: string): Promise<References["runtime"]> {
  const own = await kube.client(TrainingRuntime).get({ namespace, name }).catch(ignore(isForbidden));
  try {
    const runtime = own ?? (await kube.client(ClusterTrainingRuntime).get({ name }));
    if (runtime) return { kind: runtime.kind, name, spec: runtime.spec };
  } catch (error) {
    if (isForbidden(error)) return { kind: ClusterTrainingRuntime.kind, name, spec: undefined };
    throw error;
  }
  throw new Error(
    `--runtime: there is no ClusterTrainingRuntime ${name}, and no TrainingRuntime in namespace ${namespace}`,
  );
}
