import { builtinKind, clusterScoped, customKinds, envelope, keyOf } from "@remuda/core/resources";
import { z } from "zod";
import type { Session } from "../session.ts";
import { type CheckResult, failed, ok } from "./finding.ts";

const podSpec = z.object({ containers: z.array(z.object({ image: z.string().optional() })) });
const spec = z.object({ replicas: z.number(), template: z.object({ spec: podSpec }) });
const Deployment = builtinKind("apps/v1", "Deployment", "deployments", "none", z.object({ ...envelope, spec }));

const rule = z.object({ apiGroups: z.array(z.string()).optional() });
const webhook = z.object({ name: z.string(), rules: z.array(rule).optional() });
const configuration = z.object({ ...envelope, webhooks: z.array(webhook).optional() });
const webhookKinds = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"].map((kind) =>
  clusterScoped(builtinKind("admissionregistration.k8s.io/v1", kind, `${kind.toLowerCase()}s`, "none", configuration)),
);

/** The images of operators that would fight Remuda over the same objects. */
const OPERATORS: [name: string, image: RegExp][] = [
  ["KubeRay", /kuberay[/-]operator/],
  ["Kubeflow Trainer", /trainer-controller-manager/],
  ["trainingjob-operator", /trainingjob-operator/],
];
/** Their webhooks are named after their APIs; a policy engine's or Kueue's on the same kinds are not. */
const THEIR_WEBHOOKS =
  /(^|\.)[vm]?ray(cluster|job|service)\.kb\.io$|\.trainer\.kubeflow\.org$|^[vm](jobset|pod)\.kb\.io$/;

export async function checkOperators(session: Session): Promise<CheckResult> {
  const running = (await session.list(Deployment)).flatMap(({ metadata, spec }) => {
    const images = spec.template.spec.containers.map(({ image = "" }) => image);
    const rival = OPERATORS.find(([, pattern]) => images.some((image) => pattern.test(image)));
    return rival && spec.replicas > 0 ? [`${rival[0]} (deployment ${keyOf(metadata)})`] : [];
  });
  return running.length > 0
    ? failed(`still running: ${running.join(", ")}; see docs/migrating.md`)
    : ok("no KubeRay, Trainer or trainingjob-operator runs");
}

export async function checkWebhooks(session: Session): Promise<CheckResult> {
  const ours = new Set(customKinds.map(({ group }) => group));
  const configurations = (await Promise.all(webhookKinds.map((kind) => session.list(kind)))).flat();
  const left = configurations.filter(({ metadata, webhooks = [] }) =>
    webhooks.some(({ name, rules = [] }) => {
      const guardsOurs = rules.some(({ apiGroups = [] }) => apiGroups.some((group) => ours.has(group)));
      const isTheirs = THEIR_WEBHOOKS.test(name) && !metadata.name.includes("kueue");
      return isTheirs && (guardsOurs || metadata.name.includes("jobset"));
    }),
  );
  const names = left.map(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`);
  return left.length > 0
    ? failed(`these refuse writes once their operator is stopped: ${names.join(", ")}`)
    : ok("none of KubeRay's, Trainer's or JobSet's is left");
}
