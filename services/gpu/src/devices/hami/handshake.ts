import { timestamp } from "@remuda/core/resources";
import { allocatedTo, encodeAllocation } from "../allocation.ts";
import type { Handshake } from "../backend.ts";
import { readLock } from "../node-lock.ts";
import { HAMI_ALLOCATED, HAMI_REGISTER, HAMI_TO_ALLOCATE } from "./register.ts";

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
    const [time, namespace, name] = text.split(",", 3);
    return readLock(time, namespace, name);
  },

  lockFor: (pod, now) => ({
    [NODE_LOCK]: pod ? `${timestamp(now)},${pod.metadata.namespace},${pod.metadata.name}` : null,
  }),

  annotationsFor({ spec }, shape, node, cards, now) {
    const containers = [...(spec.initContainers ?? []), ...spec.containers];
    const allocation = encodeAllocation(containers.map(({ name }) => allocatedTo(name, shape, cards)));
    const seconds = String(Math.floor(now.getTime() / 1000));
    return {
      [ASSIGNED_NODE]: node,
      "hami.io/vgpu-time": seconds,
      "hami.io/bind-time": seconds,
      "hami.io/bind-phase": "allocating",
      [HAMI_TO_ALLOCATE]: allocation,
      [HAMI_ALLOCATED]: allocation,
    };
  },
};
