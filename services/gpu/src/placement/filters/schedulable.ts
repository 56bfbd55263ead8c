import type { NodeFilter } from "./filter.ts";
import { tolerates } from "./taint-toleration.ts";

export const CORDON = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

export const schedulable: NodeFilter = {
  passes: ({ ready, cordoned }, { shape }) => ready && (!cordoned || tolerates(shape, CORDON)),
  rejection: (podSet, nodes) => `every ${nodes} that suits ${podSet} is cordoned or not Ready`,
};
