import type { NodeFilter } from "./filter.ts";

/** A node autoscaler is removing the node, or has yet to set it up. */
const TAINTS = new Set(["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/unregistered"]);

/** It holds also for a pod that tolerates every taint. */
export const notLeaving: NodeFilter = {
  passes: ({ taints }) => !taints.some(({ key }) => TAINTS.has(key)),
  rejection: (podSet, nodes) => `every ${nodes} that suits ${podSet} is being added or removed by an autoscaler`,
};
