import { type Controller, changed } from "@remuda/core/controller";
import { isDeleting, type KubeObject, keyOf, type Pod, type Ref } from "@remuda/core/resources";
import { isPodFinished, podProblem } from "@remuda/core/workload";
import { JOB_NAME } from "../template/names.ts";
import { lastCrash } from "./crashes.ts";
import { containerRestartsOf, inPlaceAttemptOf } from "./in-place.ts";

/**
 * A Job's status counts its pods, so a pod's update enqueues its run only if the pod ends, restarts or has another problem.
 * Returns the lookup of the pods that carry a run's name.
 */
export function watchPods<T extends KubeObject>(runs: Controller<T>, pods: Controller<Pod>): (run: Ref) => Pod[] {
  const runOf = ({ metadata: { namespace, labels } }: Pod): Ref[] =>
    labels?.[JOB_NAME] ? [{ namespace, name: labels[JOB_NAME] }] : [];
  const index = runs.kind.plural;
  pods.cache.addIndexer(index, (pod) => runOf(pod).map(keyOf));
  const healthChanged = changed<Pod>((pod) => [
    podProblem(pod) ?? lastCrash(pod),
    isPodFinished(pod),
    isDeleting(pod),
    inPlaceAttemptOf(pod),
    containerRestartsOf(pod),
  ]);
  runs.watches(pods, (pod) => runOf(pod).filter((ref) => runs.cache.get(ref)), healthChanged);
  return (run) => pods.cache.getByIndex(index, keyOf(run));
}
