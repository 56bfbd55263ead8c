import type { Kube } from "@remuda/core/kube";
import { Pod } from "@remuda/core/resources";
import { podSelectorOf, replicasOf } from "@remuda/core/workload";
import { listObjects } from "../reading.ts";
import type { Target } from "../workloads/target.ts";

export { DRIVER, isRank, type Replica, replicasOf } from "@remuda/core/workload";

export function podSelectors({ workloads }: Target): string[] {
  const selectors = workloads.map(({ kind, metadata }) =>
    podSelectorOf(kind, workloads[1] ? undefined : metadata.name),
  );
  return [...new Set(selectors.filter((each) => each !== undefined))];
}

/** The target's pods. */
export async function listPods(kube: Kube, target: Target): Promise<Pod[]> {
  const lists = podSelectors(target).map((labelSelector) =>
    listObjects(kube, Pod, { namespace: target.namespace, labelSelector }),
  );
  const pods = (await Promise.all(lists)).flat();
  return [...new Set(target.workloads.flatMap((each) => replicasOf(each, pods).map(({ pod }) => pod)))];
}
