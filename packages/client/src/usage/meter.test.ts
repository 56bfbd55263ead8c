import { type EventData, type EventType, Meter, toEvent } from "@remuda/core/events";
import { expect, test } from "vitest";
import { addUp } from "./report.ts";

const HOUR = 3_600_000;
const party = (kind: string, name: string) => ({ kind, name, uid: `${kind}-${name}` });
const claim = { ...party("GpuClaim", "c"), owner: party("TrainJob", "t"), queue: "q" };

type Step = [hour: number, type: EventType, data: Partial<EventData> & { kind: string }];

/** Meters the hours from 10 to 20. */
function metered(steps: Step[]) {
  const meter = new Meter();
  for (const [hour, type, data] of steps) {
    const time = new Date(hour * HOUR).toISOString();
    meter.add(
      toEvent({ id: `${data.kind}${hour}${type}`, service: "watcher", time, data: { namespace: "n", ...data, type } }),
    );
  }
  const rows = addUp(meter.read(), { from: 10 * HOUR, until: 20 * HOUR, zone: "UTC", by: ["workload", "queue"] });
  return rows.map(({ workload, queue, gpuHours }) => [workload, queue, gpuHours]);
}

test.for<[string, Step[], number]>([
  [
    "a share counts as that share",
    [
      [11, "admitted", { ...claim, gpus: 0.5 }],
      [13, "released", claim],
    ],
    1,
  ],
  [
    "a hold from before the period counts from its start",
    [
      [1, "admitted", { ...claim, gpus: 2 }],
      [11, "released", claim],
    ],
    2,
  ],
  ["a hold that goes on counts to its end", [[18, "admitted", { ...claim, gpus: 2 }]], 4],
  [
    "a gang that grows",
    [
      [18, "admitted", { ...claim, gpus: 1 }],
      [19, "admitted", { ...claim, gpus: 4 }],
    ],
    5,
  ],
  [
    "a preempted gang counts until it lets go",
    [
      [11, "admitted", { ...claim, gpus: 1 }],
      [12, "preempted", claim],
      [14, "released", claim],
    ],
    3,
  ],
  [
    "a repeated event counts once",
    [
      [11, "admitted", { ...claim, gpus: 1 }],
      [12, "released", claim],
      [11, "admitted", { ...claim, gpus: 1 }],
    ],
    1,
  ],
  [
    "a booked workload's own events add nothing",
    [
      [19, "admitted", { ...claim, gpus: 1 }],
      [19, "running", { ...party("TrainJob", "t"), gpus: 1, queue: "q" }],
    ],
    1,
  ],
])("%s", ([, steps, hours]) => expect(metered(steps)).toEqual([["trainjob/t", "q", hours]]));

test("a RayCluster's cards go to its RayJob, once, booked or not", () => {
  const cluster = { ...party("RayCluster", "r"), owner: party("RayJob", "j"), gpus: 2 };
  const job = { ...party("RayJob", "j"), gpus: 2 };
  expect(
    metered([
      [11, "running", cluster],
      [11, "running", job],
      [12, "deleted", cluster],
    ]),
  ).toEqual([["rayjob/j", undefined, 2]]);
  expect(
    metered([
      [9, "created", cluster],
      [19, "admitted", { ...claim, owner: party("RayCluster", "r"), gpus: 2 }],
    ]),
  ).toEqual([["rayjob/j", "q", 2]]);
});

test("a hold that ended before the period is not listed", () => {
  expect(
    metered([
      [1, "admitted", { ...claim, gpus: 8 }],
      [9, "released", claim],
    ]),
  ).toEqual([]);
});
