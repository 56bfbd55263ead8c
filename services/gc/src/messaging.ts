import type { Messaging } from "@remuda/core/events";

export const messaging: Messaging = { service: "gc", consumesState: [] };
