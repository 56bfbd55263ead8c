import { expect, test } from "vitest";
import { mix } from "./catalog.ts";
import { atWrite, terminated } from "./faults/processes.ts";
import { editsOf } from "./mutant.ts";
import { useRigs } from "./pool.ts";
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
  mix("quick", ["watcher cut off from NATS", "410", "recreated", "dashboard talks nonsense"]),
  { name: "a standby takes over within 2 s of SIGTERM", stories: [], faults: [{ fault: terminated("ray", true) }] },
])("$name", { timeout: 240_000 }, async (schedule) => {
  expect(await expectSurvival(schedule)).toBe(true);
});

test.for(RULES)("the campaign can still switch off rule $rule", (rule) =>
  expect(editsOf(rule).size).toBeGreaterThan(0),
);
