import { expect, test } from "vitest";
import { traceOf } from "./trace.ts";

const at = (seconds: number) => new Date(1000 * seconds).toISOString();
const period = (name: string, gpus: number, submitted: number, from: number, until?: number) => {
  const times = { submitted: at(submitted), from: at(from), until: until === undefined ? undefined : at(until) };
  return { holder: name, kind: "TrainJob", name, namespace: "ns", queue: "q", gpus, ...times };
};

test("a trace has each ended workload once, from its submission, with the GPU time that it had", () => {
  const periods = [
    period("grew", 2, 150, 200, 300),
    period("grew", 4, 150, 300, 400),
    period("first", 8, 100, 500, 600),
    period("runs", 1, 160, 160),
    period("earlier", 1, 10, 200, 300),
    period("later", 1, 450, 460, 470),
  ];
  expect(traceOf(periods, { from: 50_000, until: 450_000 })).toEqual([
    { job: "ns/first", team: "q", submitSeconds: 0, durationSeconds: 100, gpus: 8 },
    { job: "ns/grew", team: "q", submitSeconds: 50, durationSeconds: 150, gpus: 4 },
  ]);
});
