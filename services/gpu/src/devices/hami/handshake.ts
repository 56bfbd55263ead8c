import { timestamp } from "@remuda/core/resources";
import { cardRequestsOf, memoryOn } from "@remuda/core/workload";
import { encodeAllocation } from "../allocation.ts";
import type { Handshake } from "../backend.ts";
import { HAMI_ALLOCATED, HAMI_REGISTER } from "./register.ts";

const NODE_LOCK = "hami.io/mutex.lock";
const ASSIGNED_NODE = "hami.io/vgpu-node";

export const handshake: Handshake = {
  isUsedBy: ({ metadata }) => metadata.annotations?.[HAMI_REGISTER] !== undefined,
  isAssignedTo: ({ metadata }, node) => metadata.annotations?.[ASSIGNED_NODE] === node,
  // HAMi's own timeout.
  namelessLockMs: 300_000,

  lockOf({ metadata }) {
    const text = metadata.annotations?.[NODE_LOCK];
    if (text === undefined) return undefined;
    const [time = "", namespace, name] = text.split(",");
    return { since: Date.parse(time) || 0, pod: namespace && name ? { namespace, name } : undefined };
  },

  lockFor: (pod, now) => ({
    [NODE_LOCK]: pod ? `${timestamp(now)},${pod.metadata.namespace},${pod.metadata.name}` : null,
  }),

  annotationsFor({ spec }, shape, node, cards, now) {
    const requests = cardRequestsOf(shape.gpus ?? []);
    const containers = [...(spec.initContainers ?? []), ...spec.containers].map(({ name }) => {
      const {
        memoryMiB = 0,
        memoryPercent = 0,
        cores = 0,
      } = shape.gpus?.find(({ container }) => container === name) ?? {};
      const size = { memoryMiB, memoryPercent, cores };
      const own = cards.filter((_, i) => requests[i]?.containers.includes(name));
      // The limiter takes 0 MiB for no limit at all.
      return own.map((card) => ({
        uuid: card.uuid ?? "",
        memoryMiB: Math.max(memoryOn(size, card.memoryMiB), 1),
        cores,
      }));
    });
    const allocation = encodeAllocation(containers);
    const seconds = String(Math.floor(now.getTime() / 1000));
    return {
      [ASSIGNED_NODE]: node,
      "hami.io/vgpu-time": seconds,
      "hami.io/bind-time": seconds,
      "hami.io/bind-phase": "allocating",
      "hami.io/vgpu-devices-to-allocate": allocation,
      [HAMI_ALLOCATED]: allocation,
    };
  },
};
