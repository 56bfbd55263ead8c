import { GANG_MEMBER, groupBy, sumBy } from "@remuda/core/resources";
import { minimumOf } from "@remuda/core/workload";
import fc from "fast-check";
import { expect, test } from "vitest";
import { heldBy, membersOf } from "../ledger/claim-status.ts";
import { TIMEOUT_MS, World } from "../world.fixture.ts";
import { SchedulerState } from "./state.ts";

const LIMITS: Record<string, number> = { a: 6, b: 9.5, c: Infinity };
const CARDS = 4;

const group = fc.record({
  count: fc.integer({ min: 1, max: 3 }),
  cpu: fc.integer({ min: 1, max: 6 }),
  gpus: fc.constantFrom<number | Record<string, number>>(
    0,
    1,
    1,
    2,
    4,
    { "nvidia.com/gpumem": 7000 },
    { "nvidia.com/gpumem-percentage": 25, "nvidia.com/gpucores": 40, "nvidia.com/gpu": 2 },
  ),
  minCount: fc.constantFrom(undefined, undefined, 1),
  step: fc.constantFrom(undefined, undefined, 1),
});
const event = fc.record({
  kind: fc.constantFrom(
    "arrive",
    "arrive",
    "arrive",
    "exit",
    "resize",
    "podLost",
    "nodeLost",
    "restart",
    "act",
    "act",
    "stall",
    "wait",
  ),
  pick: fc.nat(1000),
  queue: fc.constantFrom("a", "b", "c"),
  priority: fc.constantFrom(undefined, "p1", "p2"),
  groups: fc.array(group, { minLength: 1, maxLength: 2 }),
});

/** Judged from members and pods alone, with none of the code that placed them. */
function check(w: World) {
  const claims = [...w.claims.values()];
  const portions = claims.flatMap(({ status }) =>
    (status?.members ?? []).flatMap(({ shape, cards = [] }) =>
      cards.map((card) => ({ card, ...status!.shapes![shape]!.gpus![0]! })),
    ),
  );
  for (const on of groupBy(portions, ({ card }) => card).values()) {
    expect(sumBy(on, (each) => each.memoryMiB ?? 160 * each.memoryPercent!)).toBeLessThanOrEqual(16_000);
    expect(sumBy(on, (each) => each.cores)).toBeLessThanOrEqual(100);
  }
  for (const [queue, limit] of Object.entries(LIMITS))
    expect(
      heldBy(
        claims.filter(({ metadata }) => metadata.namespace === queue).flatMap(({ status }) => status?.members ?? []),
      ),
    ).toBeLessThanOrEqual(limit);
  const members = claims.flatMap(({ status }) =>
    (status?.members ?? []).map((member) => ({ ...member, cpu: status!.shapes![member.shape]!.requests!.cpu! })),
  );
  for (const { metadata } of w.nodes)
    expect(members.reduce((sum, { node, cpu }) => sum + (node === metadata.name ? cpu : 0), 0)).toBeLessThanOrEqual(
      16_000,
    );
  for (const pod of w.pods.filter(({ spec }) => !spec.schedulingGates))
    expect(members.find(({ id }) => id === pod.metadata.annotations?.[GANG_MEMBER])?.pod?.uid).toBe(pod.metadata.uid);
}

test("through arrivals, exits, node loss, preemption and restarts, nothing is overbooked, half admitted or leaked", () => {
  let evictions = 0;
  const property = fc.property(fc.array(event, { minLength: 30, maxLength: 60 }), (events) => {
    const w = new World()
      .queue("a", { guaranteed: 4, limit: LIMITS.a })
      .queue("b", { guaranteed: 6, limit: LIMITS.b })
      .queue("c");
    let nodes = 0;
    const addNode = () => w.node(`n${nodes}`, CARDS, { hami: nodes++ % 2 === 0, cpu: 16 });
    for (let i = 0; i < 3; i++) addNode();

    const pass = () => {
      const snapshot = w.snapshot();
      const loads = () => JSON.stringify(snapshot.nodes.map(({ cards, free }) => [cards, free.cpu, free.pods]));
      const before = loads();
      const waiting = [...w.claims.keys()].filter((name) => w.phase(name) === "Queued");
      evictions += w.cycle(snapshot).evicted.length;
      expect(loads()).toBe(before);
      for (const name of waiting) {
        for (const each of w.claims.get(name)!.spec.groups) {
          const has = membersOf(w.status(name), each.name).length;
          expect(w.phase(name) === "Admitted" ? has >= minimumOf(each) && has <= each.count : has === 0).toBe(true);
        }
      }
      check(w);
    };

    for (const [i, { kind, pick, queue, priority, groups }] of events.entries()) {
      const name = [...w.claims.keys()][pick % w.claims.size];
      if (kind === "arrive")
        w.submit(
          `${queue}/c${i}`,
          groups.map((each, g) => ({ ...each, name: `g${g}` })),
          priority,
        );
      else if (kind === "restart") w.memory = new SchedulerState();
      else if (kind === "wait") w.now += TIMEOUT_MS;
      else if (kind === "podLost") w.pods.splice(pick % (w.pods.length + 1), 1);
      else if (kind === "nodeLost") {
        w.loseNode(w.nodes[pick % w.nodes.length]!.metadata.name);
        addNode();
      } else if (name && kind === "exit") w.finish(name);
      else if (name && kind === "resize") {
        const claim = w.claims.get(name)!;
        const resized = claim.spec.groups.map((each) => (each.step ? { ...each, count: pick % 4 } : each));
        w.claims.set(name, { ...claim, spec: { ...claim.spec, groups: resized } });
      } else if (name) w.settle(name, () => kind === "act");
      pass();
    }

    // Left alone, every gang ends up whole or waiting with nothing.
    for (let round = 0; round < 8; round++) {
      pass();
      for (const name of w.claims.keys()) w.settle(name);
      w.now += 5 * TIMEOUT_MS;
    }
    for (const [name, { spec, status }] of w.claims) {
      const running = w.podsOf(name).filter((pod) => pod.status).length;
      const least = spec.groups.reduce((sum, each) => sum + (each.step ? 0 : minimumOf(each)), 0);
      expect(["Admitted", "Queued"]).toContain(w.phase(name));
      expect(running).toBe(status?.members?.length ?? 0);
      if (w.phase(name) === "Admitted") expect(running).toBeGreaterThanOrEqual(least);
    }
  });
  fc.assert(property, { seed: 6, numRuns: Number(process.env.PROPERTY_RUNS ?? 50), endOnFailure: true });
  expect(evictions).toBeGreaterThan(20);
});
