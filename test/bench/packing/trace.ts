import { readFileSync } from "node:fs";
import { z } from "zod";
import { type NodeInfo, UNLOADED } from "../../../services/gpu/src/ledger/node-info.ts";
import { demandOf } from "../../../services/gpu/src/placement/demand.ts";

/** The traces give no card sizes, so a card has 1000 "MiB" and a thousandth of it is one. */
export const CARD = 1000;
const MIB = 2 ** 20;

const amount = z
  .string()
  .regex(/^\d+(\.0*)?$/, "must be a whole number")
  .transform(Number);
const nodeRow = z.object({
  sn: z.string(),
  cpu_milli: amount,
  memory_mib: amount,
  gpu: amount,
  model: z.string().default(""),
});
const taskRow = z.object({
  name: z.string(),
  cpu_milli: amount,
  memory_mib: amount,
  num_gpu: amount,
  gpu_milli: amount.refine((milli) => milli <= CARD, "must be at most 1000"),
  gpu_spec: z.string().default(""),
});

function readRows<T>(file: string, row: z.ZodType<T>) {
  const [header = "", ...lines] = readFileSync(file, "utf8").trim().split(/\r?\n/);
  if (lines.length === 0) throw new Error(`${file} has no rows`);
  const columns = header.split(",");
  return lines.map((line, i) => {
    const { data, error } = row.safeParse(Object.fromEntries(line.split(",").map((field, j) => [columns[j], field])));
    if (error)
      throw new Error(
        `${file}, line ${i + 2}, column ${String(error.issues[0]?.path[0])}: ${error.issues[0]?.message}`,
      );
    return data;
  });
}

export type TraceNode = z.infer<typeof nodeRow>;
export const readNodes = (file: string) => readRows(file, nodeRow);

export function toNodeInfo({ sn, cpu_milli, memory_mib, gpu, model }: TraceNode): NodeInfo {
  const capacity = { cpu: cpu_milli, memory: memory_mib * MIB, pods: 1_000_000 };
  const card = { uuid: undefined, model, numa: 0, memoryMiB: CARD, cores: 100, slots: CARD, usable: true };
  const cards = Array.from({ length: gpu }, (_, i) => ({ name: `${sn}-${i}`, ...card, ...UNLOADED }));
  return {
    name: sn,
    labels: { model },
    taints: [],
    ready: true,
    cordoned: false,
    shares: true,
    capacity,
    free: { ...capacity },
    cards,
    booked: [],
    unbooked: [],
    assignments: new Set(),
  };
}

export function toTask({ name, cpu_milli: cpu, memory_mib, num_gpu, gpu_milli, gpu_spec }: z.infer<typeof taskRow>) {
  const [count, milli] = num_gpu > 0 && gpu_milli > 0 ? [num_gpu, gpu_milli] : [0, 0];
  const size = milli === CARD ? { memoryPercent: 100, cores: 100 } : { memoryMiB: milli, cores: 0 };
  const models = gpu_spec ? [...new Set(gpu_spec.split("|"))].sort() : undefined;
  const demand = demandOf({
    requests: { cpu, memory: memory_mib * MIB },
    gpus: count > 0 ? [{ container: "main", stage: "app", count, ...size }] : undefined,
    nodeAffinity: models && [{ matchExpressions: [{ key: "model", operator: "In", values: models }] }],
  });
  return { name, cpu, count, milli, models, demand };
}

export type Task = ReturnType<typeof toTask>;
export const readTasks = (file: string) => readRows(file, taskRow).map(toTask);
