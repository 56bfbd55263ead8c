import type { Messaging } from "@remuda/core/events";
import { mirroredKinds } from "@remuda/core/resources";

export const messaging: Messaging = { service: "watcher", publishesState: mirroredKinds, publishesEvents: [{}] };
