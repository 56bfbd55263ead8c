import { GpuClaim, isKind, type KubeObject, lifecycleOf, Pod, sumBy } from "@remuda/core/resources";
import { gpusOf, isPodFinished, roundGpus } from "@remuda/core/workload";
import { descendantsOf } from "./candidate.ts";
import type { Cached } from "./views.ts";

/** The cards that come free when an object goes: a claim's booking, or those of the unfinished pods that go with it. */
export function gpusHeldBy(object: KubeObject, cached: Cached): number {
  if (isKind(GpuClaim, object)) {
    const { phase, gpus = 0 } = lifecycleOf(object) ?? {};
    return phase === "Admitted" || phase === "Evicting" ? gpus : 0;
  }
  const holders = [object, ...descendantsOf(object, cached)]
    .filter((each): each is Pod => isKind(Pod, each))
    .filter((pod) => pod.spec.nodeName && !isPodFinished(pod));
  return roundGpus(sumBy(holders, (pod) => gpusOf(pod)));
}
