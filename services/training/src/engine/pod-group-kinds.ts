import type { Kube } from "@remuda/core/kube";
import { bareKind, isControlledBy, type KubeObject } from "@remuda/core/resources";
import type { PodGroup } from "./run.ts";

export const CoschedulingPodGroup = bareKind("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", "none");
export const VolcanoPodGroup = bareKind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", "none");
export const POD_GROUPS = [CoschedulingPodGroup, VolcanoPodGroup];

/** `<API group>/<name>`, which is enough to delete it once the plan is gone. */
export function podGroupId({ child }: PodGroup): string {
  return `${child.kind.group}/${child.ref.name}`;
}

/** A PodGroup holds its scheduler's quota for as long as it exists. One of this name that is another's stays. */
export async function deletePodGroup(kube: Kube, owner: KubeObject, id: string): Promise<void> {
  const [group, name] = id.split("/");
  const kind = POD_GROUPS.find((each) => each.group === group);
  if (!kind || !name) return;
  const found = await kube.client(kind).get({ namespace: owner.metadata.namespace, name });
  if (found && isControlledBy(found, owner)) await kube.client(kind).delete(found.metadata);
}
