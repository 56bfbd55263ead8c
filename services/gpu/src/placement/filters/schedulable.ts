import type { NodeFilter } from "./filter.ts";

export const schedulable: NodeFilter = {
  passes: ({ open }) => open,
  rejection: (podSet, nodes) => `every ${nodes} that suits ${podSet} is cordoned or not Ready`,
};
