export * from "./cache.ts";
export * from "./controller.ts";
export * from "./deprecated.ts";
export * from "./factory.ts";
export * from "./feed.ts";
export * from "./generating-handler.ts";
export * from "./loop-timer.ts";
export { registerGauge } from "./metrics.ts";
export * from "./mirror-feed.ts";
export * from "./options.ts";
export { changed, type Predicate, type Predicates, specOrMetadataChanged } from "./predicates.ts";
export type { Transform } from "./replica.ts";
export {
  type MaybePromise,
  type Problem,
  problemOf,
  registerStatusHandler,
  type StatusHandler,
  type StatusOptions,
} from "./status-handler.ts";
export * from "./watch-feed.ts";
export * from "./work-queue.ts";
