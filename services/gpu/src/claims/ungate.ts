import { type ClaimMember, GANG_MEMBER, GPU_GATE, GPUS_HELD, type Pod, timestamp } from "@remuda/core/resources";
import { asksForCards, nodeIs, withFields } from "@remuda/core/workload";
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
  const shunned = member.gpus ? hamiNodes : [];
  const pins = member.node ? [nodeIs("In", member.node)] : shunned.map((node) => nodeIs("NotIn", node));
  const nodeSelectorTerms = withFields(terms, pins);
  return {
    metadata: {
      // Under DRA kube-scheduler has yet to choose the cards, and a label would name the wrong ones.
      labels: asksForCards({ spec }) ? deviceLabels(member.cards ?? []) : undefined,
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
