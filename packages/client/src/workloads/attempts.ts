import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import { AttemptRecord, controllerOf, type KubeObject, RAY_CLUSTER_OWNERS, WORKLOAD_UID } from "@remuda/core/resources";
import { listObjects } from "../reading.ts";

export type FailedAttempt = AttemptRecord["spec"];

/** The attempts that failed or were interrupted, oldest first. None, for a user who may not read the namespace's logs. */
export async function listAttempts(kube: Kube, workload: KubeObject): Promise<FailedAttempt[]> {
  const { namespace, uid } = workload.metadata;
  const owner = controllerOf(workload);
  const labelSelector = `${WORKLOAD_UID}=${owner && RAY_CLUSTER_OWNERS.includes(owner.kind) ? owner.uid : uid}`;
  const records = await listObjects(kube, AttemptRecord, { namespace, labelSelector }).catch(ignore(isForbidden));
  return (records ?? []).map(({ spec }) => spec).sort((a, b) => a.attempt - b.attempt);
}
