import type { Factory } from "@remuda/core/controller";
import { controllerOf } from "@remuda/core/resources";
import { belongsToWorkload } from "./kinds.ts";

/**
 * The UIDs of workloads' Jobs that are gone and still have pods, kept current. Such a pod no longer shows whose it is.
 * A restart forgets them, which leaves those pods to Kubernetes.
 */
export function departedJobs(factory: Factory): ReadonlySet<string> {
  const pods = factory.core.pod.cache;
  const uids = new Set<string>();
  factory.batch.job.cache.listen((job, after) => {
    if (job && !after && belongsToWorkload(job) && pods.ownedBy(job).length > 0) uids.add(job.metadata.uid);
  });
  pods.listen((pod) => {
    const uid = pod && controllerOf(pod)?.uid;
    if (uid && uids.has(uid) && pods.ownedBy({ metadata: { uid } }).length === 0) uids.delete(uid);
  });
  return uids;
}
