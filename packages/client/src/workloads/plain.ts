// Jobs, Deployments and other kinds that Remuda does not own are known by their claims, which hold their lifecycle.

import {
  bareKind,
  controllerOf,
  GpuClaim,
  groupBy,
  isKind,
  type Kind,
  type KubeObject,
  sumBy,
} from "@remuda/core/resources";
import { roundGpus } from "@remuda/core/workload";
import { isClaim } from "./summary.ts";

/** These only give names to what `spec.workload` of a claim says. None is ever read. */
export const plainKinds: readonly Kind[] = [
  bareKind("batch/v1", "Job", "jobs", "none"),
  bareKind("apps/v1", "Deployment", "deployments", "none"),
  bareKind("apps/v1", "StatefulSet", "statefulsets", "none"),
  bareKind("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", "none"),
  bareKind("v1", "Pod", "pods", "none"),
];

export function isPlainWorkload(object: KubeObject): boolean {
  return plainKinds.some(({ kind }) => kind === object.kind);
}

/** The claims of one plain workload, among these objects. */
export function claimsOfPlain({ kind, metadata }: KubeObject, objects: readonly KubeObject[]): GpuClaim[] {
  const claims = objects.filter(isClaim);
  return claims.filter(({ spec: { workload } }) => workload?.kind === kind && workload.name === metadata.name);
}

/** The objects, with one for each plain workload in place of all the claims. */
export function withPlainWorkloads(objects: readonly KubeObject[]): KubeObject[] {
  const claims = objects.filter(isClaim).filter(({ spec }) => spec.workload);
  const byWorkload = groupBy(
    claims,
    ({ metadata, spec }) => `${metadata.namespace}/${spec.workload?.kind}/${spec.workload?.name}`,
  );
  return [...objects.filter((each) => !isKind(GpuClaim, each)), ...[...byWorkload.values()].flatMap(workloadOf)];
}

/** A Deployment is Running if any of its pods is, and has the reason of one that waits. */
function workloadOf(claims: readonly GpuClaim[]): KubeObject[] {
  const oldestFirst = claims.toSorted((a, b) => (a.metadata.creationTimestamp < b.metadata.creationTimestamp ? -1 : 1));
  const admitted = oldestFirst.filter(({ status }) => status?.lifecycle?.phase === "Admitted");
  const waiting = oldestFirst.filter((claim) => !admitted.includes(claim));
  const [shown] = [...admitted, ...waiting];
  if (!shown?.spec.workload) return [];

  const { kind, name } = shown.spec.workload;
  const { reason, message } = (waiting[0] ?? shown).status?.lifecycle ?? {};
  const isPartial = admitted.length > 0 && waiting.length > 0;
  const lifecycle = {
    phase: admitted.length === 0 ? "Queued" : admitted.some(({ status }) => status?.started) ? "Running" : "Pending",
    since: shown.status?.lifecycle?.since ?? shown.metadata.creationTimestamp,
    reason,
    message: isPartial ? `${waiting.length} of its ${claims.length} pods wait for GPUs: ${message ?? ""}` : message,
    queue: shown.status?.lifecycle?.queue,
    gpus: roundGpus(sumBy(admitted.length > 0 ? admitted : waiting, ({ status }) => status?.lifecycle?.gpus ?? 0)),
  };
  const { namespace, resourceVersion, creationTimestamp, labels } = shown.metadata;
  const { uid } = controllerOf(shown) ?? shown.metadata;
  const metadata = { namespace, name, uid, resourceVersion, creationTimestamp, labels };
  const workload = { apiVersion: shown.apiVersion, kind, metadata, status: { lifecycle } };
  return [workload];
}
