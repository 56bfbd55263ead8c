import type { Messaging } from "@remuda/core/events";
import { elasticState } from "./elastic/index.ts";

export const messaging: Messaging = { service: "training", consumesState: elasticState };
