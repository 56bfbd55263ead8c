export * from "./node-health.ts";
export * from "./pod-problem.ts";
