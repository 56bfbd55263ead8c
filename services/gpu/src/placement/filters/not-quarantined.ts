import { QUARANTINED } from "@remuda/core/resources";
import type { NodeFilter } from "./filter.ts";

/** It holds also for a pod that tolerates every taint. One that names this taint may run there, as to test the node. */
export const notQuarantined: NodeFilter = {
  passes: ({ taints }, { shape }) =>
    !taints.some(({ key }) => key === QUARANTINED) ||
    (shape.tolerations?.some(({ key }) => key === QUARANTINED) ?? false),
  rejection: (podSet, nodes) =>
    `every ${nodes} that suits ${podSet} has been set aside, as workloads kept failing there`,
};
