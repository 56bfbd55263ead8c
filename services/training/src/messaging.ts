import type { Messaging } from "@remuda/core/events";
import { elasticState } from "./elastic/index.ts";
import { trainJobState } from "./train-jobs.ts";

export const messaging: Messaging = {
  service: "training",
  consumesState: [...new Set([...trainJobState, ...elasticState])],
};
