import { type ClaimMember, GANG_MEMBER, GPU_GATE, GPUS_HELD, type Pod, timestamp } from "@remuda/core/resources";
import { deviceLabels } from "../ledger/labels.ts";
import { UNGATED_AT } from "../ledger/pods.ts";

interface UngateOptions {
  now: Date;
  annotations?: Record<string, string>;
  /** The nodes that use a handshake. A GPU pod that reached one of these with no cards named would be handed another pod's. */
  hamiNodes?: readonly string[];
}

/** The merge patch that lifts a pod's gate, and pins it to its member's node or else keeps it off HAMi's nodes. */
export function ungating(
  { spec }: Pod,
  member: ClaimMember,
  { now, annotations, hamiNodes = [] }: UngateOptions,
): object {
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
