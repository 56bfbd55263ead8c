export * from "./pod-problem.ts";
