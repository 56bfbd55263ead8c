import { type KubeObject, lifecycleOf, workloadKinds } from "@remuda/core/resources";

/** The ids of the events that an object's status says have happened. Only workloads and claims are counted. */
export function eventsOwedBy(object: KubeObject, { deleted = false } = {}) {
  const isWorkload = workloadKinds.some(({ kind }) => kind === object.kind);
  if (!isWorkload && object.kind !== "GpuClaim") return [];
  const counts = { ...lifecycleOf(object)?.counts, ...(isWorkload && { created: 1, deleted: Number(deleted) }) };
  return Object.entries(counts).flatMap(([type, count]) =>
    Array.from({ length: count }, (_, i) => `${object.metadata.uid}:${type}:${i + 1}`),
  );
}
