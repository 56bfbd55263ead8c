// `npm run test:faults`. Add `-- -t "seed 17:"` to repeat one schedule.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SERVICES, type ServiceName } from "@remuda/sandbox";
import { afterAll, describe, expect, type TestContext, test } from "vitest";
import { seeded } from "./catalog.ts";
import { etcdRestored } from "./faults/etcd.ts";
import { atWrite, MISHAPS, terminated } from "./faults/processes.ts";
import { buildWithout } from "./mutant.ts";
import { startRig, useRigs } from "./pool.ts";
import { RULES, type Rule } from "./rules.ts";
import { play, type Schedule } from "./schedule.ts";
import type { StoryName } from "./stories.ts";

const SEEDS = Number(process.env.FAULT_SEEDS ?? 100);
const WRITERS: Record<StoryName, ServiceName[]> = {
  cluster: ["ray", "gpu"],
  posted: ["ray", "gpu"],
  submitted: ["ray"],
  serve: ["ray", "gpu"],
  train: ["training", "gpu"],
  elastic: ["training", "gpu", "gc"],
  preempted: ["training", "gpu"],
  admitted: ["training", "gpu"],
  edited: ["ray", "gpu"],
  reclaimed: ["gpu"],
  shrunk: ["ray", "gpu"],
  held: ["gpu"],
  rivals: ["gpu"],
  // Nearly all of its writes are the same one, to another of its 70 claims. The seeded schedules have it.
  hopeless: [],
  stuck: ["gpu"],
  submitter: ["ray", "gpu"],
  replugged: ["gpu"],
  plain: ["gpu", "gc"],
  dra: ["gpu"],
  jobset: ["training", "gpu", "gc"],
  fair: ["gpu"],
  timed: ["training", "gpu"],
  quarantined: ["gpu"],
};

/** Between them these have every service write, and cover the webhook, a restart, a preemption and a shrink. */
const IN_ONE_PROCESS: StoryName[] = ["cluster", "posted", "train", "preempted", "shrunk", "plain"];

const rigs = useRigs();
const survived = new Map<string, number>();
afterAll(() =>
  console.log(
    `Schedules whose faults struck and that kept every promise: ${JSON.stringify(Object.fromEntries(survived))}`,
  ),
);

async function expectSurvival(group: string, schedule: Schedule) {
  const struck = await rigs(schedule);
  if (struck) for (const key of [group, "all"]) survived.set(key, (survived.get(key) ?? 0) + 1);
  return struck;
}

interface Sweep {
  story: StoryName;
  service: ServiceName;
  mishap: (typeof MISHAPS)[number];
  together?: boolean;
}

/** Plays the story with the mishap at the service's first write, then at its second, and so on. */
async function sweep({ story, service, mishap, together = false }: Sweep, { annotate }: TestContext) {
  const group = together ? `${mishap} in one process` : mishap;
  const schedule = (n: number) => ({
    name: `${story}: a ${group} at write ${n} of ${service}`,
    stories: [story],
    faults: [{ fault: atWrite(service, n, mishap) }],
    needs: { together },
  });
  let n = 1;
  while (await expectSurvival(group, schedule(n))) n++;
  await annotate(`${n - 1} writes`);
  expect(n).toBeGreaterThan(1);
}

const scheduleOf = ({ rule, fault }: Rule) => ({ name: rule, stories: [], faults: [{ fault }] });

test.for(SERVICES)("the standby of %s takes over within 2 s of SIGTERM", async (service) => {
  await expectSurvival("takeovers", { name: service, stories: [], faults: [{ fault: terminated(service, true) }] });
});

describe.concurrent("under faults", () => {
  test.for([1, 2, 3, 4])("etcd is restored from a backup, case %i", async (n) => {
    const schedule = { name: `restore ${n}`, stories: [], faults: [{ fault: etcdRestored }] };
    await expectSurvival("restores", { ...schedule, needs: { together: n === 4 } });
  });
  const sweeps = Object.entries(WRITERS).flatMap(([story, services]) =>
    services.flatMap((service) => MISHAPS.map((mishap) => ({ story: story as StoryName, service, mishap }))),
  );
  test.for(sweeps)("$story survives a $mishap at each write of $service", sweep);
  test.for(
    sweeps
      .filter(({ story, mishap }) => IN_ONE_PROCESS.includes(story) && mishap === "crash")
      .map((each) => ({ ...each, together: true })),
  )("in one process, $story survives a crash at each write of $service", sweep);
});

// One at a time, since all the stories at once take two cores, and a service that is short of CPU loses its lease.
for (const schedule of Array.from({ length: SEEDS }, (_, i) => seeded(i + 1))) {
  test(schedule.name, async () => expect(await expectSurvival("seeded", schedule)).toBe(true));
}

test.for(RULES)("rule $rule holds, and the suite fails without it", async (rule) => {
  await expectSurvival("rules", scheduleOf(rule));
  const folder = mkdtempSync(join(tmpdir(), "remuda-mutant-"));
  const rig = await startRig({ scripts: { [rule.service]: await buildWithout(rule, join(folder, "main.mjs")) } });
  const { violations } = await play(rig, scheduleOf(rule)).finally(() => rig.stop());
  rmSync(folder, { recursive: true });
  expect(violations.join("\n")).toMatch(rule.violation);
});
