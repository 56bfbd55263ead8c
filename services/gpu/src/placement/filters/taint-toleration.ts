import type { PodShape } from "@remuda/core/resources";
import type { Taint } from "../../ledger/node-info.ts";
import type { NodeFilter } from "./filter.ts";

export const taintToleration: NodeFilter = {
  passes: ({ taints }, { shape }) =>
    taints.every((taint) => taint.effect === "PreferNoSchedule" || tolerates(shape, taint)),
  rejection: (podSet, nodes) => `every ${nodes} that suits ${podSet} has a taint that it does not tolerate`,
};

export function tolerates({ tolerations = [] }: PodShape, taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );
}
