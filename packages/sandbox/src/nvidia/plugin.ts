import type { Card } from "./cards.ts";
import type { DevicePlugin } from "./plugin-api.ts";

/**
 * Offers cards as NVIDIA's plugin does. That one leaves the driver's files to NVIDIA's container runtime, and neither
 * Debian nor conda-forge has either of them, so this one mounts the files itself.
 */
export function cardPlugin(cards: readonly Card[]): DevicePlugin {
  return {
    resourceName: "nvidia.com/gpu",
    deviceIds: cards.map(({ uuid }) => uuid),
    allocate(uuids) {
      const given = cards.filter(({ uuid }) => uuids.includes(uuid));
      const devices = new Set(given.flatMap((card) => card.devices));
      const files = new Map(given.flatMap((card) => Object.entries(card.files)));
      return {
        envs: { NVIDIA_VISIBLE_DEVICES: uuids.join(",") },
        devices: [...devices].map((path) => ({ containerPath: path, hostPath: path, permissions: "rw" })),
        mounts: [...files].map(([containerPath, hostPath]) => ({ containerPath, hostPath, readOnly: true })),
      };
    },
  };
}
