import {
  type ClaimMember,
  GANG_MEMBER,
  GPU_GATE,
  GPUS_HELD,
  type Pod,
  type PodShape,
  timestamp,
} from "@remuda/core/resources";
import { memoryOn, seatsOf } from "@remuda/core/workload";
import { UNGATED_AT } from "../claims/roster.ts";
import { encodeAllocation } from "../inventory/allocation.ts";
import { deviceLabels } from "../inventory/controller.ts";
import { HAMI_ALLOCATED } from "../inventory/hami.ts";
import type { Card } from "../placement/host.ts";

export const HAMI_NODE = "hami.io/vgpu-node";

interface Passage {
  now: Date;
  annotations?: Record<string, string>;
  /** A GPU pod that reached one of these with no cards named would be handed another pod's. */
  hamiNodes?: readonly string[];
}

/** The merge patch that lifts a pod's gate, and pins it to its member's node or else keeps it off HAMi's nodes. */
export function ungating({ spec }: Pod, member: ClaimMember, { now, annotations, hamiNodes = [] }: Passage): object {
  const gates = spec.schedulingGates?.filter(({ name }) => name !== GPU_GATE) ?? [];
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  // A requirement on a field takes one value only.
  const named = (operator: string, node: string): object => ({ key: "metadata.name", operator, values: [node] });
  const shunned = member.gpus ? hamiNodes : [];
  const pins = member.node ? [named("In", member.node)] : shunned.map((node) => named("NotIn", node));
  // Terms are alternatives, so each of them gets the pins.
  const nodeSelectorTerms = (terms.length > 0 ? terms : [{}]).map((term) => ({
    ...term,
    matchFields: [...(term.matchFields ?? []), ...pins],
  }));
  return {
    metadata: {
      labels: deviceLabels(member.cards ?? []),
      annotations: {
        ...annotations,
        [GANG_MEMBER]: member.id,
        [GPUS_HELD]: member.gpus?.toString() ?? null,
        [UNGATED_AT]: timestamp(now),
      },
    },
    spec: {
      schedulingGates: gates.length > 0 ? gates : null,
      affinity:
        pins.length > 0
          ? { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } }
          : undefined,
    },
  };
}

/** What HAMi's device plugin reads to give each container its cards. `cards` has one for each seat. */
export function handshake(
  { spec }: Pod,
  shape: PodShape,
  node: string,
  cards: readonly Card[],
  now: Date,
): Record<string, string> {
  const seats = seatsOf(shape.gpus ?? []);
  const containers = [...(spec.initContainers ?? []), ...spec.containers].map(({ name }) => {
    const {
      memoryMiB = 0,
      memoryPercent = 0,
      cores = 0,
    } = shape.gpus?.find(({ container }) => container === name) ?? {};
    return cards
      .filter((_, i) => seats[i]?.containers.includes(name))
      .map((card) => ({
        uuid: card.uuid ?? "",
        // The limiter takes 0 for no limit at all.
        memoryMiB: Math.max(memoryOn({ memoryMiB, memoryPercent, cores }, card.memoryMiB), 1),
        cores,
      }));
  });
  const allocation = encodeAllocation(containers);
  const seconds = String(Math.floor(now.getTime() / 1000));
  return {
    [HAMI_NODE]: node,
    "hami.io/vgpu-time": seconds,
    "hami.io/bind-time": seconds,
    "hami.io/bind-phase": "allocating",
    "hami.io/vgpu-devices-to-allocate": allocation,
    [HAMI_ALLOCATED]: allocation,
  };
}
