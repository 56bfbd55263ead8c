import type { NodeFilter } from "./filter.ts";

export const taintToleration: NodeFilter = {
  passes: ({ taints }, { shape }) =>
    taints.every((taint) =>
      shape.tolerations?.some(
        ({ key, operator, value = "", effect }) =>
          (!effect || effect === taint.effect) &&
          (!key || key === taint.key) &&
          (operator === "Exists" || value === (taint.value ?? "")),
      ),
    ),
  rejection: (podSet, nodes) => `every ${nodes} that suits ${podSet} has a taint that it does not tolerate`,
};
