import type { GpuClaim } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { World } from "../world.fixture.ts";
import { Backlog, SHORTEST_FRONT } from "./backlog.ts";
import { type CycleResult, schedule } from "./cycle.ts";
import { queueStatus } from "./queue-status.ts";
import type { Explanation } from "./reasons.ts";
import { SchedulerState } from "./state.ts";

function decidedIn(world: World, outcome: CycleResult, reasonOf: (claim: GpuClaim) => Explanation | undefined) {
  const queues = [...world.queues.values()];
  return {
    admitted: outcome.admissions.map(({ workload }) => workload.uid),
    evicted: outcome.evictions.map(({ victim }) => victim.uid),
    scaleUps: outcome.scaleUps.map(({ uid }) => uid),
    reasons: [...world.claims.values()].map(reasonOf),
    statuses: queues.map((queue) => queueStatus(queue, queues, outcome, new Date(world.now))),
  };
}

/** Runs cycles on a backlog's fronts until one is whole and admits nothing, and compares each with one on all claims. */
function settle(world: World, backlog: Backlog) {
  for (let cycles = 1; cycles < 100; cycles++) {
    const options = { backfillMs: 600_000, mostAdmissions: 128, mayScaleUp: () => world.hasAutoscaler };
    const whole = schedule(world.snapshot(), new SchedulerState(), options);
    const expected = decidedIn(world, whole, ({ metadata }) => whole.explanations.get(metadata.uid));

    const before = [...world.claims.values()];
    const lines = new Map(before.map((claim) => [claim.metadata.uid, backlog.lineOf(claim)!]));
    world.memory = new SchedulerState();
    const { outcome } = world.cycle({ ...world.snapshot(), ...backlog.take() });
    const shared = backlog.learn(outcome);
    const given = new Set(outcome.workloads.map(({ uid }) => uid));
    const decided = decidedIn(world, outcome, ({ metadata: { uid } }) =>
      given.has(uid) ? outcome.explanations.get(uid) : shared.get(lines.get(uid)!),
    );
    if (outcome.isCutShort) expect(decided.admitted).toEqual(expected.admitted.slice(0, decided.admitted.length));
    else expect(decided).toEqual(expected);

    for (const claim of before) {
      const after = world.claims.get(claim.metadata.name);
      if (after !== claim) backlog.update(claim, after);
    }
    if (!outcome.isCutShort && decided.admitted.length === 0) return { given: given.size, ...decided };
  }
  throw new Error("the cycles did not end");
}

function backlogOf(world: World) {
  const backlog = new Backlog();
  for (const claim of [...world.claims.values()].reverse()) backlog.update(undefined, claim);
  return backlog;
}

const sweep = fc.record({
  queue: fc.constantFrom("a", "b"),
  size: fc.integer({ min: 1, max: 70 }),
  gpus: fc.constantFrom(1, 2, 16),
  priority: fc.constantFrom(undefined, "p1", "absent"),
  spreads: fc.boolean(),
});
const cluster = fc.record({
  nodes: fc.integer({ min: 1, max: 12 }),
  guaranteed: fc.constantFrom(0, 8, 40),
  hasAutoscaler: fc.boolean(),
  sweeps: fc.array(sweep, { minLength: 1, maxLength: 4 }),
});

test("the fronts of the lines give the admissions, the reasons and the queues' figures that all claims give", () =>
  fc.assert(
    fc.property(cluster, ({ nodes, guaranteed, hasAutoscaler, sweeps }) => {
      const world = new World().queue("a", { guaranteed }).queue("b", { weight: 2, limit: 50 });
      world.hasAutoscaler = hasAutoscaler;
      for (let i = 0; i < nodes; i++) world.node(`node-${i}`, 8, { labels: { host: `${i}` } });
      for (const [n, { queue, size, gpus, priority, spreads }] of sweeps.entries()) {
        const term = { topologyKey: "host", labelSelector: { matchLabels: { sweep: `${n}` } } };
        const spec =
          spreads && n === 0
            ? { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } }
            : {};
        for (let i = 0; i < size; i++)
          world.submit(`${queue}/trial-${n}-${i}`, { gpus, spec, labels: { sweep: `${n}`, trial: `${i}` } }, priority);
      }
      expect(settle(world, backlogOf(world)).statuses).toHaveLength(2);
    }),
    { numRuns: 40 },
  ));

test("once the cluster is full, a cycle is given only the front of a long line", () => {
  const world = new World().node("a", 40).queue("q");
  for (let i = 0; i < 500; i++) world.submit(`trial-${i}`);
  const backlog = backlogOf(world);
  settle(world, backlog);
  const { given, statuses } = settle(world, backlog);
  expect(given).toBe(40 + SHORTEST_FRONT);
  expect(statuses).toMatchObject([{ admitted: 40, waiting: 460, waitingGpus: 460 }]);
});
