import { type Container, toUnits } from "@remuda/core/resources";

/** Resources that count devices, of any vendor: `amd.com/gpu`, `gpu.intel.com/i915`, `nvidia.com/mig-1g.5gb`. */
const DEVICE = /gpu|^nvidia\.com\/mig-/i;
/** Resources that size a share of one, such as `nvidia.com/gpumem`. */
const SHARE = /\/.*(mem|core|percent)/i;

/** How many GPUs a container sees. A share of a card is one of them. */
export function gpusOf(container: Container | undefined): number {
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
