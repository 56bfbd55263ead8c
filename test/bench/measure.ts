import { readFileSync } from "node:fs";
import type { Kube } from "@remuda/core/kube";
import type { Daemon } from "@remuda/sandbox";

/** What one run of one operator measured. */
export type Figures = Record<string, number>;

const TICKS_PER_SECOND = 100;

export const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);

export function percentile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]!;
}

export function cpuSeconds({ pid }: Daemon) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11, 13);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

/** Resident memory, now or at its highest. */
export function megabytes({ pid }: Daemon, field: "VmRSS" | "VmHWM" = "VmRSS") {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
}

/** The writes that the API server has answered, by its own count. Leases, pods' status and its own records are left out. */
export async function writesServed({ transport }: Kube) {
  const lines = (await transport.text({ method: "GET", path: "/metrics" })).split("\n");
  const writes = lines.filter(
    (line) =>
      /^apiserver_request_total.*verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(line) &&
      !/resource="(leases|ipaddresses|flowschemas)"|resource="pods".*subresource="status"/.test(line),
  );
  return sum(writes.map((line) => Number(line.split(" ").at(-1))));
}

export async function seconds(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}
