export { Readiness } from "./health.ts";
export * from "./host.ts";
export { createLog } from "./log.ts";
export { Counter, Gauge, Histogram, Metrics, type Registry } from "./metrics.ts";
export * from "./run.ts";
export * from "./settings.ts";
export * from "./tokens.ts";
