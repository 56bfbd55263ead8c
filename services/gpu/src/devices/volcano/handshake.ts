import { keyOf, timestamp } from "@remuda/core/resources";
import { allocatedTo, encodeAllocation } from "../allocation.ts";
import type { Handshake } from "../backend.ts";
import { readLock } from "../node-lock.ts";
import { allocatableGpus } from "../stock/index.ts";

export const VOLCANO_REGISTER = "volcano.sh/node-vgpu-register";
export const VOLCANO_ALLOCATED = "volcano.sh/vgpu-ids-new";
export const VOLCANO_TO_ALLOCATE = "volcano.sh/devices-to-allocate";
const ASSIGNED_NODE = "volcano.sh/vgpu-node";
/** Volcano's own lock holds a time and nothing else, and its plugin removes it. */
const NODE_LOCK = "hamivgpu";
const LOCK_HOLDER = "remuda.dev/vgpu-lock";

export const handshake: Handshake = {
  // A plugin that is removed leaves its annotation behind.
  isUsedBy: (node) => node.metadata.annotations?.[VOLCANO_REGISTER] !== undefined && allocatableGpus(node) === 0,
  isAssignedTo: ({ metadata }, node) => metadata.annotations?.[ASSIGNED_NODE] === node,
  // Volcano's own timeout.
  namelessLockMs: 300_000,
  // The plugin serves the oldest pod that is annotated for its node, whatever that pod's phase.
  withdrawal: { [ASSIGNED_NODE]: null, [VOLCANO_TO_ALLOCATE]: null },

  lockOf({ metadata }) {
    const { [NODE_LOCK]: time, [LOCK_HOLDER]: holder } = metadata.annotations ?? {};
    if (time === undefined && holder === undefined) return undefined;
    const [namespace, name] = holder?.split("/", 2) ?? [];
    return readLock(time, namespace, name);
  },

  lockFor: (pod, now) => ({
    [NODE_LOCK]: pod ? timestamp(now) : null,
    [LOCK_HOLDER]: pod ? keyOf(pod.metadata) : null,
  }),

  annotationsFor({ spec }, shape, node, cards, now) {
    // Unlike HAMi's, it has `;` only between containers.
    const allocation = encodeAllocation(spec.containers.map(({ name }) => allocatedTo(name, shape, cards))).slice(
      0,
      -1,
    );
    const seconds = String(Math.floor(now.getTime() / 1000));
    return {
      [ASSIGNED_NODE]: node,
      "volcano.sh/vgpu-time": seconds,
      "volcano.sh/bind-time": seconds,
      "volcano.sh/bind-phase": "allocating",
      [VOLCANO_TO_ALLOCATE]: allocation,
      [VOLCANO_ALLOCATED]: allocation,
    };
  },
};
