import { toEvent } from "@remuda/core/events";
import type { KubeObject } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { rayCluster, rayJob } from "../support/ray-manifests.ts";
import { mix } from "./catalog.ts";
import { atWrite, terminated } from "./faults/processes.ts";
import { editsOf } from "./mutant.ts";
import { useRigs } from "./pool.ts";
import { missingEvents } from "./rig/owed-events.ts";
import { RULES } from "./rules.ts";
import { EVERY_STORY } from "./stories.ts";

const expectSurvival = useRigs();

const crashes = [
  atWrite("ray", 12, "crash"),
  atWrite("training", 9, "crash"),
  atWrite("gpu", 7, "crash"),
  atWrite("gc", 1, "lost reply"),
];

test.for([
  mix("quick", []),
  { name: "a crash of each service after a write", stories: EVERY_STORY, faults: crashes.map((fault) => ({ fault })) },
  mix("quick", ["gpu paused", "NATS from an older copy", "lost replies"]),
  mix("quick", ["watcher cut off from NATS", "410", "recreated", "dashboard talks nonsense", "clock set back"]),
  { name: "a standby takes over within 2 s of SIGTERM", stories: [], faults: [{ fault: terminated("ray", true) }] },
])("$name", { timeout: 240_000 }, async (schedule) => {
  expect(await expectSurvival(schedule)).toBe(true);
});

test.for(RULES)("the campaign can still switch off rule $rule", (rule) =>
  expect(editsOf(rule).size).toBeGreaterThan(0),
);

test("a gap excuses only the events of its kind that fall inside it", () => {
  const at = (seconds: number) => Date.parse("2026-01-01T00:00:00Z") + seconds * 1000;
  const data = { type: "gap", kind: "RayJob", since: new Date(at(10)).toISOString() } as const;
  const gap = toEvent({ id: "gap", service: "watcher", time: new Date(at(20)).toISOString(), data });
  const owed = (name: string, seconds: number, object: KubeObject = rayJob(name).stored()) => ({
    id: name,
    object,
    at: at(seconds),
  });
  const all = [
    owed("before", 5),
    owed("inside", 15),
    owed("after", 25),
    owed("other", 15, rayCluster("other").stored()),
  ];
  expect(missingEvents([gap], all).map((line) => line.split(" ")[0])).toEqual(["before", "after", "other"]);
});
