import { type ClaimMember, GANG_MEMBER, GPU_GATE, GPUS_HELD, type Pod, type PodShape } from "@remuda/core/resources";
import { memoryOn, seatsOf } from "@remuda/core/workload";
import { encodeAllocation } from "../inventory/allocation.ts";
import { deviceLabels } from "../inventory/controller.ts";
import { HAMI_ALLOCATED } from "../inventory/hami.ts";
import type { Card } from "../placement/host.ts";

export const HAMI_NODE = "hami.io/vgpu-node";

/** The merge patch that pins a pod to its member's node and lifts the gate. */
export function ungating({ spec }: Pod, member: ClaimMember, annotations: Record<string, string> = {}): object {
  const gates = spec.schedulingGates?.filter(({ name }) => name !== GPU_GATE) ?? [];
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const pin = { key: "metadata.name", operator: "In", values: [member.node] };
  // Terms are alternatives, so each of them gets the pin.
  const nodeSelectorTerms = (terms.length > 0 ? terms : [{}]).map((term) => ({
    ...term,
    matchFields: [...(term.matchFields ?? []), pin],
  }));
  return {
    metadata: {
      labels: deviceLabels(member.cards ?? []),
      annotations: { ...annotations, [GANG_MEMBER]: member.id, [GPUS_HELD]: member.gpus?.toString() ?? null },
    },
    spec: {
      schedulingGates: gates.length > 0 ? gates : null,
      affinity: member.node && {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      },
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
