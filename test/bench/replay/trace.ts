import { readFileSync } from "node:fs";
import { GpuQueue, messageOf } from "@remuda/core/resources";
import { parse } from "csv-parse/sync";
import { parseAllDocuments } from "yaml";
import { z } from "zod";

const seconds = z
  .string()
  .regex(/^\d+(\.\d+)?$/, "must be a number that is not negative")
  .transform(Number);
const row = z.object({
  job: z.string(),
  team: z.string().min(1),
  submit_seconds: seconds,
  duration_seconds: seconds,
  gpus: seconds.refine((gpus) => gpus > 0, "must be above 0"),
});

export interface TraceJob {
  team: string;
  submitMs: number;
  durationMs: number;
  gpus: number;
}

function parsed<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const { data, error } = schema.safeParse(value);
  if (error) throw new Error(`${where}, ${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
  return data;
}

/** In order of submission. A share of a card counts as the card. */
export function readTrace(file: string): TraceJob[] {
  const options = {
    columns: true,
    bom: true,
    trim: true,
    info: true,
    skip_records_with_empty_values: true,
    skip_empty_lines: true,
  } as const;
  let records: { record: unknown; info: { lines: number } }[];
  try {
    records = parse(readFileSync(file), options);
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`, { cause: error });
  }
  if (records.length === 0) throw new Error(`${file} has no jobs`);
  const jobs = records.map(({ record, info }) => {
    const { team, submit_seconds, duration_seconds, gpus } = parsed(row, record, `${file}, line ${info.lines}`);
    return {
      team,
      submitMs: 1000 * Math.round(submit_seconds),
      durationMs: 1000 * Math.round(duration_seconds),
      gpus: Math.ceil(gpus),
    };
  });
  return jobs.sort((a, b) => a.submitMs - b.submitMs);
}

export type QueueSpecs = Map<string, Partial<GpuQueue["spec"]>>;

const queue = z.object({ kind: z.literal("GpuQueue"), metadata: z.object({ name: z.string() }), spec: z.unknown() });
const list = z.object({ items: z.array(z.unknown()) });

/** From manifests, or from what `kubectl get gpuqueues -o yaml` prints. */
export function readQueues(file: string): QueueSpecs {
  const objects = parseAllDocuments(readFileSync(file, "utf8")).flatMap((document) => {
    if (document.errors[0]) throw new Error(`${file}: ${document.errors[0].message}`);
    const value: unknown = document.toJS();
    return list.safeParse(value).data?.items ?? value ?? [];
  });
  const metadata = { name: "", uid: "", resourceVersion: "", creationTimestamp: "" };
  return new Map(
    objects.map((object, index) => {
      const {
        metadata: { name },
        spec,
      } = parsed(queue, object, `${file}, object ${index + 1}`);
      return [
        name,
        parsed(GpuQueue.schema, { apiVersion: "", kind: "", metadata, spec }, `${file}, GpuQueue ${name}`).spec,
      ];
    }),
  );
}
