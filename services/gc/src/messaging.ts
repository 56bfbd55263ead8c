import type { Messaging } from "@remuda/core/events";
import { Node } from "@remuda/core/resources";
import { childKinds } from "./kinds.ts";

export const messaging: Messaging = {
  service: "gc",
  consumesState: [...childKinds, Node],
  consumesEvents: [{ type: "deleted" }],
  publishesEvents: [{ type: "collected" }],
};
