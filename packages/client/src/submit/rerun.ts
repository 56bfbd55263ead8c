import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import {
  ConfigMap,
  isRecord,
  type KubeObject,
  lifecycleOf,
  type Manifest,
  Secret,
  SUBMITTED_BY,
  SUSPENDED_BECAUSE,
  SWEEP,
  SWEEP_INDEX,
  SWEEP_MAX_RUNNING,
  SWEEP_WAITING,
  TrainingRuntime,
} from "@remuda/core/resources";
import { whoAmI } from "../identity.ts";
import { listObjects } from "../reading.ts";
import { refuseChildren } from "../workloads/actions.ts";
import type { Target } from "../workloads/target.ts";
import { checkName, freshName, RUN } from "./names.ts";
import { asSweep } from "./plan.ts";
import { type Attachment, submit } from "./submit.ts";

/** Marks that tell of the original and not of a copy. */
const NOT_COPIED = new Set([
  SWEEP,
  SWEEP_INDEX,
  SWEEP_MAX_RUNNING,
  SWEEP_WAITING,
  SUBMITTED_BY,
  SUSPENDED_BECAUSE,
  "kubectl.kubernetes.io/last-applied-configuration",
]);
/** The suffix that `freshName` gives. */
const SUFFIX = /-[bcdfghjklmnpqrstvwxz2456789]{5}$/;

/** Submits a copy under a new name, with the same spec and the very code that was sent for the original. */
export async function rerun(
  kube: Kube,
  target: Target,
  options: { name?: string | undefined; failed?: boolean | undefined },
): Promise<Target> {
  refuseChildren(target, "rerun");
  const { namespace } = target;
  const originals = target.workloads.filter((each) => !options.failed || lifecycleOf(each)?.phase === "Failed");
  const [first] = originals;
  if (!first) throw new Error(`--failed: nothing of ${target.label} has failed`);
  const name = options.name ?? freshName((target.sweep ?? first.metadata.name).replace(SUFFIX, ""));
  checkName(name, target.sweep ? `-${originals.length - 1}`.length : 0);

  const [user, shared] = await Promise.all([whoAmI(kube).catch(ignore(isForbidden)), attachmentsOf(kube, first)]);
  const copies = originals.map((each) => copyOf(each, name, user));
  const maxRunning = Number(first.metadata.annotations?.[SWEEP_MAX_RUNNING]) || copies.length;
  const jobs = target.sweep ? asSweep(name, copies, maxRunning) : copies;
  return submit(kube, { namespace, sweep: target.sweep && name, jobs, runtime: undefined, secrets: [] }, shared);
}

function copyOf(workload: KubeObject, name: string, user: string | undefined): Manifest {
  const { apiVersion, kind, metadata } = workload;
  const kept = (marks: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(marks).filter(([key]) => !NOT_COPIED.has(key)));
  // Ray refuses a second job of the same id on a cluster that the two share.
  const { suspend: _, jobId: _id, ...spec } = "spec" in workload && isRecord(workload.spec) ? workload.spec : {};
  const annotations = { ...kept(metadata.annotations), ...(user && { [SUBMITTED_BY]: user }) };
  return {
    apiVersion,
    kind,
    metadata: { namespace: metadata.namespace, name, labels: kept(metadata.labels), annotations },
    spec,
  };
}

async function attachmentsOf(
  kube: Kube,
  { metadata: { namespace, uid, annotations } }: KubeObject,
): Promise<Attachment[]> {
  if (!annotations?.[RUN]) return [];
  const lists = [Secret, ConfigMap, TrainingRuntime].map(async (kind: Attachment["kind"]) => {
    const objects = await listObjects(kube, kind, {
      namespace,
      labelSelector: `${RUN}=${annotations[RUN]}`,
      metadataOnly: true,
    });
    return objects
      .filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid))
      .map((object) => ({ kind, object }));
  });
  return (await Promise.all(lists)).flat();
}
