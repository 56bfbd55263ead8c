import { remoteOwnerOf } from "../apply/index.ts";
import { controllerOf, isKind, Job, type Pod, workloadKinds } from "../resources/index.ts";
import { asksForGpus } from "./gangs.ts";

const OUR_KEY = /^([^/]*\.)?(remuda\.dev|ray\.io|jobset\.sigs\.k8s\.io)\//;

/**
 * False only for a pod that has nothing to do with any workload or card, such as a web server's. A Job's pods count,
 * since only the Job shows whose they are.
 */
export function isRelatedPod(pod: Pod): boolean {
  const { labels = {}, annotations = {} } = pod.metadata;
  const owner = controllerOf(pod) ?? remoteOwnerOf(pod);
  if (owner && [Job, ...workloadKinds].some((kind) => isKind(kind, owner))) return true;
  return [...Object.keys(labels), ...Object.keys(annotations)].some((key) => OUR_KEY.test(key)) || asksForGpus(pod);
}

/** For `Controller.transform`, in a service that has no use for other people's pods. */
export function relatedPodsOnly(pod: Pod): Pod | undefined {
  return isRelatedPod(pod) ? pod : undefined;
}
