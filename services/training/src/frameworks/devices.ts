import { type Container, InvalidSpec, toUnits } from "@remuda/core/resources";
import type { Group } from "../template/outline.ts";
import { claimedGpus } from "./claimed-gpus.ts";
import { nodeContainer, type Setup } from "./framework.ts";

/** Resources that count devices, of any vendor: `amd.com/gpu`, `gpu.intel.com/i915`, `nvidia.com/mig-1g.5gb`. */
const DEVICE = /gpu|^nvidia\.com\/mig-/i;
/** Resources that size a share of one, such as `nvidia.com/gpumem`. */
const SHARE = /\/.*(mem|core|percent)/i;

/** How many GPUs the container `node` of a group sees. It throws while that depends on a claim that does not exist. */
export function gpusOf(setup: Setup, group: Group | undefined): number {
  const claimed = claimedBy(setup, group);
  if (typeof claimed === "number") return claimed + requestedGpus(nodeContainer(group));
  throw new InvalidSpec(
    `${group?.field}.template.spec.template.spec.resourceClaims`,
    `waiting for ${claimed}, which does not exist`,
  );
}

/** A claim that does not exist yet is taken to be for GPUs. */
export function hasGpus(setup: Setup, group: Group | undefined): boolean {
  return claimedBy(setup, group) !== 0 || requestedGpus(nodeContainer(group)) > 0;
}

function claimedBy({ claims }: Setup, group: Group | undefined): number | string {
  const container = nodeContainer(group);
  return group && container
    ? claimedGpus(group.pod, container, claims, `${group.field}: container ${container.name}`)
    : 0;
}

/** Those asked for as resources. A share of a card is one of them. */
export function requestedGpus(container: Pick<Container, "resources"> | undefined): number {
  const { requests, limits } = container?.resources ?? {};
  const asked = Object.entries({ ...limits, ...requests }).filter(
    ([name, amount]) => DEVICE.test(name) && toUnits(amount) > 0,
  );
  const devices = asked.filter(([name]) => !SHARE.test(name)).reduce((sum, [, amount]) => sum + toUnits(amount), 0);
  return devices || Math.min(asked.length, 1);
}

export function cpusOf(container: Container | undefined): number {
  const { requests, limits } = container?.resources ?? {};
  return toUnits(requests?.cpu ?? 0) || toUnits(limits?.cpu ?? 0);
}
