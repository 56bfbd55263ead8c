import { type RayClusterStatus, sumBy, sumQuantities, type WorkerGroupSpec } from "@remuda/core/resources";
import { type Group, type Groups, isGpuResource, wantedReplicas } from "./groups.ts";

const INT32_MAX = 2 ** 31 - 1;

export type Demand = Pick<RayClusterStatus, `desired${"CPU" | "Memory" | "GPU" | "TPU"}`> &
  Record<`${"desired" | "min" | "max"}WorkerReplicas`, number>;

/** The part of the status that follows from the spec alone. */
export function demandOf({ head, workers }: Groups): Demand {
  const active = workers.filter(({ worker }) => !worker?.suspend);
  const specs = active.flatMap(({ worker }) => worker ?? []);
  const pods = (replicas: (worker: WorkerGroupSpec) => number): number => {
    const count = sumBy(specs, (worker) => replicas(worker) * worker.numOfHosts);
    return Math.min(count, INT32_MAX);
  };
  const terms = [head, ...active].flatMap(termsOf);
  const total = (counts: (name: string) => boolean): string => sumQuantities(terms.filter(({ name }) => counts(name)));
  return {
    desiredWorkerReplicas: pods(wantedReplicas),
    minWorkerReplicas: pods(({ minReplicas }) => minReplicas),
    maxWorkerReplicas: pods(({ maxReplicas }) => maxReplicas),
    desiredCPU: total((name) => name === "cpu"),
    desiredMemory: total((name) => name === "memory"),
    desiredGPU: total(isGpuResource),
    desiredTPU: total((name) => name === "google.com/tpu"),
  };
}

function termsOf({ template, worker }: Group): { name: string; quantity: string | number; times: number }[] {
  const times = worker ? Math.max(worker.replicas, 0) * worker.numOfHosts : 1;
  const amounts = template.spec.containers.map(({ resources }) => ({ ...resources?.limits, ...resources?.requests }));
  return amounts.flatMap((each) => Object.entries(each)).map(([name, quantity]) => ({ name, quantity, times }));
}
