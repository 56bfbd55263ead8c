export { Readiness } from "./health.ts";
export { hostService, type ServiceDefinition } from "./host.ts";
export * from "./host-together.ts";
export { createLog } from "./log.ts";
export { Counter, Gauge, Histogram, Metrics, type Registry } from "./metrics.ts";
export * from "./run.ts";
export * from "./settings.ts";
export * from "./tokens.ts";
