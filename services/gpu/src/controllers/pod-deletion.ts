import { type Client, ignore, inParallel, isNotFound } from "@remuda/core/kube";
import { isDeleting, type Pod } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { isPlainPod } from "../ledger/pods.ts";

/** A Job counts the end of a pod only while the pod has this. */
const JOB_TRACKING = "batch.kubernetes.io/job-tracking";

/**
 * Keeps the end of these pods from counting against their Jobs' `backoffLimit`, as the Job controller does for those
 * that a suspension stops. Call it for a whole gang before deleting any of it, since one rank's exit fails the others.
 */
export async function spareBackoffLimit(pods: readonly Pod[], client: Client<Pod>): Promise<void> {
  const isTracked = (pod: Pod): boolean => pod.metadata.finalizers?.includes(JOB_TRACKING) ?? false;
  const tracked = pods.filter((pod) => isPlainPod(pod) && isTracked(pod) && !isPodFinished(pod) && !isDeleting(pod));
  const patch = { metadata: { "$deleteFromPrimitiveList/finalizers": [JOB_TRACKING] } };
  await inParallel(tracked, 16, ({ metadata }) =>
    client.patch(metadata, patch, { type: "strategic" }).catch(ignore(isNotFound)),
  );
}
