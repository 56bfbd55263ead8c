import type { NodeFilter } from "./filter.ts";

export const cardChoice: NodeFilter = {
  passes: ({ shares }, { needsChoice }) => shares || !needsChoice,
  rejection: () => "a share of a card or a chosen card needs HAMi's device plugin",
};
