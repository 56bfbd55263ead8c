import {
  advance,
  GpuClaim,
  GpuDevice,
  type Kind,
  type Lifecycle,
  type LifecycleUpdate,
  record,
  TrainJob,
} from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { eventsBetween, eventsOfKind, type Facts } from "./lifecycle.ts";

const now = new Date("2026-01-01T00:00:00Z");
const facts = (lifecycle?: Lifecycle, uid = "u1"): Facts => ({ namespace: "team", name: "a", uid, lifecycle });

function eventsOf(kind: Kind, sightings: (Facts | undefined)[]) {
  return sightings.flatMap((after, i) => eventsBetween(kind.kind, eventsOfKind(kind)!, sightings[i - 1], after, now));
}
const typesOf = (kind: Kind, sightings: (Facts | undefined)[]) =>
  eventsOf(kind, sightings)
    .map(({ data }) => data.type)
    .join(" ");

function through(updates: LifecycleUpdate[]) {
  let lifecycle: Lifecycle | undefined;
  return updates.map((update) => facts((lifecycle = advance(lifecycle, update, now))));
}

const queued: LifecycleUpdate = { phase: "Queued" };
const starting: LifecycleUpdate = { phase: "Pending", admitted: true };
const running: LifecycleUpdate = { phase: "Running", admitted: true };

test.for<[string, LifecycleUpdate[]]>([
  ["created running succeeded deleted", [{ phase: "Pending" }, { phase: "Running" }, { phase: "Succeeded" }]],
  ["created queued admitted running failed deleted", [queued, queued, starting, running, running, { phase: "Failed" }]],
  [
    "created admitted running preempted queued admitted running deleted",
    [running, { ...queued, happened: "preempted" }, running],
  ],
  ["created admitted running restarted running deleted", [running, { ...starting, happened: "restarted" }, running]],
  [
    "created admitted running suspended resumed queued admitted deleted",
    [running, { phase: "Suspended" }, queued, starting],
  ],
  ["created succeeded deleted", [{ phase: "Succeeded" }, running, { phase: "Failed" }]],
])("a workload tells %s", ([types, updates]) => {
  expect(typesOf(TrainJob, [...through(updates), undefined])).toBe(types);
});

test("a namesake is a deletion and then a creation, each under its own UID", () => {
  expect(eventsOf(TrainJob, [facts(), facts(undefined, "u2")]).map(({ id }) => id)).toEqual([
    "u1:created:1",
    "u1:deleted:1",
    "u2:created:1",
  ]);
});

test("a claim that goes while it holds cards releases them, and one that holds none does not", () => {
  const admitted = record(undefined, { phase: "Admitted", gpus: 2 }, ["admitted"], now);
  const released = record(admitted, { phase: "Released" }, ["released"], now);
  expect(typesOf(GpuClaim, [facts(admitted), undefined])).toBe("admitted released");
  expect(typesOf(GpuClaim, [facts(admitted), facts(released), undefined])).toBe("admitted released");
  expect(typesOf(GpuClaim, [facts(), undefined])).toBe("");
});

test("a device is added, falls ill, recovers and is removed", () => {
  const ill = record(undefined, { phase: "Unhealthy" }, ["unhealthy"], now);
  const well = record(ill, { phase: "Healthy" }, ["healthy"], now);
  expect(typesOf(GpuDevice, [facts(), facts(ill), facts(well), undefined])).toBe("added unhealthy healthy removed");
});

test("a count that someone has written to be huge does not flood the stream", () => {
  const forged = { phase: "Running", since: "not a time", counts: { running: 2e9 } };
  expect(eventsOf(TrainJob, [facts(forged)]).length).toBeLessThan(200);
});

test("a watcher that misses any sightings but the last publishes the same ids, each once", () => {
  const update = fc.record<LifecycleUpdate>({
    phase: fc.constantFrom("Pending", "Queued", "Running", "Suspended", "Failed"),
    admitted: fc.boolean(),
    happened: fc.constantFrom(undefined, "restarted", "preempted"),
  });
  fc.assert(
    fc.property(fc.array(fc.tuple(update, fc.boolean()), { minLength: 1 }), (steps) => {
      const all = through(steps.map(([each]) => each));
      const some = all.filter((_, i) => steps[i]![1] || i === all.length - 1);
      const ids = (sightings: Facts[]) =>
        eventsOf(TrainJob, sightings)
          .map(({ id }) => id)
          .sort();
      expect(ids(some)).toEqual([...new Set(ids(all))]);
    }),
    { seed: 1, numRuns: 300 },
  );
});
