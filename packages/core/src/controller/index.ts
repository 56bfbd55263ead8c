export * from "./cache.ts";
export * from "./controller.ts";
export * from "./controllers.ts";
export * from "./factory.ts";
export * from "./feed.ts";
export * from "./generating-handler.ts";
export * from "./mirror-feed.ts";
export * from "./predicates.ts";
export {
  type Problem,
  problemOf,
  registerStatusHandler,
  type StatusHandler,
  type StatusOptions,
} from "./status-handler.ts";
export * from "./watch-feed.ts";
export * from "./work-queue.ts";
