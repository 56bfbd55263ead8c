import { sumBy } from "@remuda/core/resources";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { GroupOptions } from "../../world.fixture.ts";
import { TIMEOUT_MS, World } from "../../world.fixture.ts";

const on = (is: string, options: GroupOptions = {}) => ({
  ...options,
  spec: { ...options.spec, nodeSelector: { is } },
});
const ray = (count: number, minCount = 2): GroupOptions[] => [
  { name: "head", gpus: 0 },
  { count, minCount, step: 1 },
];
const twoQueues = (guaranteed = 4) => new World().queue("a", { guaranteed }).queue("b", { guaranteed });
const size = (w: World, name: string) => w.status(name)?.granted?.w;

describe("elastic gangs", () => {
  test("two that each want every card end with their guarantees", () => {
    const w = twoQueues().node("n", 8).run("a/one", ray(8));
    expect(w.submit("b/two", ray(8)).converge(), "one shrink for its minimum, and one for the rest").toBe(2);
    expect([size(w, "one"), size(w, "two")]).toEqual([4, 4]);
  });

  test("give up one worker for one card, and keep every other pod", () => {
    const w = twoQueues().node("n", 8).run("a/ray", ray(8)).settle("ray");
    const before = w.podsOf("ray");
    expect(w.submit("b/small").cycle()).toMatchObject({ shrunk: ["ray"], evicted: [] });
    expect(w.status("ray")?.shrink).toMatchObject({ pods: [before.at(-1)?.metadata.uid] });
    w.converge();
    expect([w.phase("small"), w.podsOf("ray")]).toEqual(["Admitted", before.slice(0, -1)]);
  });

  test("give up the workers of the node that is needed", () => {
    const w = twoQueues(2)
      .node("x", 2, { labels: { is: "x" } })
      .run("a/ray", ray(2))
      .settle("ray")
      .node("y", 2);
    w.submit("a/ray", ray(4)).converge();
    w.submit("b/picky", on("x", { gpus: 2 })).converge();
    expect(w.nodesOf("ray")?.slice(1)).toEqual(["y", "y"]);
  });

  test("shrink before a whole gang of lower priority goes", () => {
    const w = new World().queue("q").node("n", 4).run("rigid").run("ray", ray(3), "p1");
    expect(w.submit("urgent", {}, "p2").cycle()).toMatchObject({ shrunk: ["ray"], evicted: [] });
  });

  test("go whole only if their extras are not enough", () => {
    const w = new World().queue("q").node("n", 4).run("ray", ray(4));
    expect(w.submit("urgent", { gpus: 3 }, "p1").cycle()).toMatchObject({ shrunk: [], evicted: ["ray"] });
  });

  test("lose no minimum that lies within their guarantee", () => {
    const w = twoQueues(2).node("n", 4).run("a/ray", ray(4)).queue("b", { guaranteed: 3 });
    expect(w.submit("b/large", { gpus: 3 }).cycle()).toMatchObject({ shrunk: [], evicted: [] });
  });

  test.for([undefined, 1])(
    "lose no live pod while one that was scaled away stops, with a minimum of %s",
    (minCount) => {
      const w = twoQueues(1).node("n", 4).run("a/ray", { count: 4, minCount, step: 1 }).settle("ray");
      w.submit("a/ray", { count: 3, minCount, step: 1 });
      const deletionTimestamp = new Date(w.now + 30_000).toISOString();
      Object.assign(w.pods[0]!.metadata, { deletionTimestamp, deletionGracePeriodSeconds: 30 });
      const cycle = w.submit("b/owed").cycle();
      expect([cycle.shrunk, cycle.evicted, cycle.reason("owed")]).toEqual([[], [], "Preempting"]);
    },
  );

  test.for([
    ["a rigid gang", { count: 300 }],
    ["growth", { count: 900, minCount: 0, step: 1 }],
  ] as const)("lose just what %s needs, also by the hundred", ([, group]) => {
    const w = twoQueues(300);
    for (let i = 0; i < 75; i++) w.node(`n${i}`, 8);
    w.run("a/ray", ray(600)).submit("b/large", group).cycle();
    expect(size(w, "ray")).toBe(300);
  });

  test("lose whole steps", () => {
    const w = new World().queue("q").node("n", 6).run("ray", { count: 6, minCount: 2, step: 2 });
    w.submit("urgent", {}, "p1").converge();
    expect(size(w, "ray")).toBe(4);
  });

  test("grow from nothing into their guarantee, at a borrower's cost", () => {
    const w = twoQueues(2).node("n", 4).run("a/first", { gpus: 2 }).run("a/second", { gpus: 2 });
    expect(w.submit("b/ray", ray(4, 0)).converge()).toBe(1);
    expect([size(w, "ray"), w.phase("first"), w.phase("second")]).toEqual([2, "Admitted", "Queued"]);
  });
});

describe("a guarantee is served", () => {
  test("although another queue's workload has a node held", () => {
    const w = twoQueues()
      .node("large", 4, { labels: { is: "large" } })
      .node("x", 2)
      .node("y", 2);
    w.run("b/first", on("large")).submit("a/four", { gpus: 4 }).now += 601_000;
    expect(w.submit("b/three", { gpus: 3 }).cycle().admitted).toEqual(["three"]);
    expect(
      w
        .finish("three")
        .submit("b/beyond", on("large", { count: 3 }))
        .queue("b", { guaranteed: 1 })
        .cycle()
        .reason("beyond"),
    ).toBe("HeldForAnother");
  });

  test("although its own queue's larger workload waits for another queue's cards", () => {
    const w = new World().queue("a", { guaranteed: 4, limit: 8 }).queue("b", { guaranteed: 4 }).node("n", 8);
    w.run("b/other", { gpus: 4 }).submit("a/large", { gpus: 8 }).now += 601_000;
    w.run("a/one").run("a/two", { gpus: 3 });
    const next = w.finish("other").finish("one").submit("a/three").cycle();
    expect(next.admitted, "the hold counts again once only its own queue is in the way").toEqual([]);
    expect(w.finish("two").cycle().admitted).toEqual(["large"]);
  });

  test("within the lender's grace period, whatever the borrower's is", () => {
    const w = new World().queue("q", { maxGraceSeconds: 3600 }).queue("b", { guaranteed: 1 }).node("n", 1).run("g");
    w.submit("b/owed").cycle();
    expect(w.status("g")?.eviction?.graceSeconds).toBe(300);
  });

  test("after a rollback, as it was before", () => {
    const w = twoQueues()
      .queue("b", { guaranteed: 2 })
      .node("large", 4, { labels: { is: "large" } });
    w.node("small", 2).run("a/four", { gpus: 4 });
    w
      .submit("b/older", on("large", { gpus: 2 }))
      .run("b/newer", { gpus: 2 })
      .settle("newer").now += 2 * TIMEOUT_MS;
    w.sync("four");
    expect(w.status("four")?.eviction?.reason).toBe("StartFailed");
    expect(w.settle("four").cycle().admitted).toEqual(["older"]);
    w.now += 60_000;
    w.converge();
    expect(w.nodesOf("four")).toEqual(["large"]);
  });

  test("although hundreds of unlike claims wait that cannot preempt", () => {
    const w = new World()
      .queue("q")
      .queue("b", { guaranteed: 8 })
      .node("x", 4, { labels: { is: "x" } });
    w.node("y", 1, { labels: { is: "y" } })
      .foreignPod("x", { gpus: 4 })
      .run("borrower");
    for (let i = 1; i <= 200; i++) w.submit(`b/hopeless${i}`, on("x", { cpu: i / 100 }));
    w.submit("b/owed", on("y")).converge();
    expect(w.phase("owed")).toBe("Admitted");
  });

  test("by another victim, once the first has not gone in time", () => {
    const w = new World().queue("q").queue("b", { guaranteed: 1, maxGraceSeconds: 20 }).node("n", 2);
    w.run("old").settle("old").run("stuck").settle("stuck");
    expect(w.submit("b/owed").cycle().evicted).toEqual(["stuck"]);
    expect(w.cycle().evicted).toEqual([]);
    expect(w.wakeAt - w.now).toBe(60_000);
    w.now = w.wakeAt;
    expect(w.cycle().evicted).toEqual(["old"]);
  });

  test.for([0, 60_000, 3_600_000])("by one victim, though our clock is %i ms ahead of the API server's", (ahead) => {
    const w = new World().queue("q").queue("b", { guaranteed: 1 }).node("n", 2);
    w.run("old").settle("old").run("new").settle("new");
    expect(w.submit("b/owed").cycle().evicted).toEqual(["new"]);
    const deletionTimestamp = new Date(w.now - ahead + 30_000).toISOString();
    const pod = w.pods.pop()!;
    w.pods.push({ ...pod, metadata: { ...pod.metadata, deletionTimestamp, deletionGracePeriodSeconds: 30 } });
    expect(w.cycle().evicted).toEqual([]);
    expect(w.wakeAt - w.now).toBe(40_000);
  });

  test("from pods that have outlived their claim", () => {
    const w = new World().queue("q").queue("b", { guaranteed: 1 }).node("n", 1).run("orphan").settle("orphan");
    w.claims.delete("orphan");
    expect(w.submit("b/owed").cycle().evicted).toEqual(["orphan"]);
  });

  test("from a gang that kube-scheduler placed", () => {
    const w = new World()
      .queue("q", { placement: "Scheduler" })
      .queue("b", { guaranteed: 1 })
      .node("n", 1)
      .run("g")
      .settle("g");
    w.pods = w.pods.map((pod) => ({ ...pod, spec: { ...pod.spec, nodeName: "n" } }));
    expect(w.submit("b/owed").cycle().evicted).toEqual(["g"]);
    const next = w.settle("g").cycle();
    expect([next.admitted, next.reason("g")], "its pod could take the card first").toEqual([
      ["owed"],
      "HeldForAnother",
    ]);
    expect(w.cycle().admitted).toEqual([]);
    expect(w.settle("owed").cycle().admitted).toEqual(["g"]);
  });
});

describe("a victim's pods", () => {
  const evicted = (spec = {}) => {
    const w = new World().queue("q", { maxGraceSeconds: 60 }).node("n", 1).run("g", { spec }).settle("g");
    w.submit("urgent", {}, "p1").cycle();
    return w;
  };
  const change = (w: World, metadata: object) => {
    w.pods = w.pods.map((pod) => ({ ...pod, metadata: { ...pod.metadata, ...metadata } }));
    return w.sync("g").podsToStop?.map(({ graceSeconds }) => graceSeconds);
  };

  test("are left to their owner for a while, and then deleted with their own grace period", () => {
    const w = evicted({ terminationGracePeriodSeconds: 45 });
    expect(change(w, {})).toBeUndefined();
    w.now = w.sync("g").deadline!;
    expect(change(w, {})).toEqual([45]);
  });

  test("are deleted at once if they are orphans", () => {
    expect(change(evicted({ terminationGracePeriodSeconds: 86_400 }), { ownerReferences: undefined })).toEqual([60]);
  });

  test.for([
    [86_400, [60]],
    [60, undefined],
  ] as const)("with a grace period of %i s get at most the queue's", ([seconds, stops]) => {
    expect(
      change(evicted(), { deletionTimestamp: "2027-01-01T00:00:00Z", deletionGracePeriodSeconds: seconds }),
    ).toEqual(stops);
  });
});

test("a victim that breaks no disruption budget is preferred, and a budget stops no preemption", () => {
  const w = new World()
    .queue("q")
    .node("n", 2)
    .run("old")
    .settle("old")
    .run("new", { labels: { app: "db" } })
    .settle("new");
  w.budgets.push({
    ...w.pods[0]!,
    spec: { selector: { matchLabels: { app: "db" } } },
    status: { disruptionsAllowed: 0 },
  });
  expect(w.submit("urgent", {}, "p1").cycle().evicted).toEqual(["old"]);
  expect(w.submit("second", {}, "p1").cycle().evicted).toEqual(["new"]);
});

test("a gang that keeps failing to start stops evicting others", () => {
  const w = new World().queue("q").node("n", 1).run("victim").submit("broken", {}, "p1");
  let evictions = 0;
  for (let round = 0; round < 60; round++) {
    w.now += w.phase("victim") === "Admitted" || w.phase("broken") === "Admitted" ? 5 * TIMEOUT_MS : 0;
    evictions += w.cycle().evicted.length;
    w.settle("victim").settle("broken", () => false);
  }
  expect(evictions).toBe(3);
});

describe("over random queues and workloads", () => {
  const workload = fc.record({
    queue: fc.constantFrom("a", "b", "c"),
    priority: fc.constantFrom(undefined, "p1", "p2"),
    gpus: fc.constantFrom(1, 1, 1, 2, 4),
    count: fc.integer({ min: 1, max: 6 }),
    minCount: fc.constantFrom(undefined, undefined, 0, 1, 2),
    step: fc.constantFrom(undefined, 1, 2),
    /** Whether the cluster acts before the next one arrives. */
    acts: fc.boolean(),
  });
  const scene = fc.record({
    nodes: fc.array(fc.constantFrom(2, 4, 8), { minLength: 1, maxLength: 3 }),
    guarantees: fc.array(fc.nat(8), { minLength: 3, maxLength: 3 }),
    limits: fc.array(fc.constantFrom(undefined, 8, 10), { minLength: 3, maxLength: 3 }),
    workloads: fc.array(workload, { minLength: 4, maxLength: 14 }),
    /** Who is slow in each round. */
    delays: fc.infiniteStream(fc.boolean()),
  });

  test("with no new arrivals evictions end, and no one-card workload is left waiting within its guarantee", {
    timeout: 600_000,
  }, () => {
    let total = 0;
    const property = fc.property(scene, ({ nodes, guarantees, limits, workloads, delays }) => {
      const w = new World();
      const cards = sumBy(nodes, (gpus) => gpus);
      for (const [i, gpus] of nodes.entries()) w.node(`n${i}`, gpus);
      for (const [i, name] of ["a", "b", "c"].entries()) w.queue(name, { guaranteed: guarantees[i], limit: limits[i] });
      const round = () => {
        const { evicted, shrunk } = w.cycle();
        total += evicted.length + shrunk.length;
        for (const name of w.claims.keys()) if (!delays.next().value) w.settle(name);
      };

      for (const [i, { queue, priority, acts, ...group }] of workloads.entries()) {
        w.submit(`${queue}/w${i}`, group, priority);
        if (acts) round();
      }
      for (let i = 0; i < 10; i++) round();
      total += w.converge();

      if (sumBy(guarantees, (each) => each) > cards) return;
      for (const [i, name] of ["a", "b", "c"].entries()) {
        const waiting = workloads.filter(({ queue }, n) => queue === name && w.phase(`w${n}`) === "Queued");
        const allSmall =
          waiting.length > 0 &&
          waiting.every(({ gpus, count, minCount = count }) => gpus * Math.min(count, minCount) === 1);
        if (allSmall) expect(w.used(name), `queue ${name}`).toBeGreaterThanOrEqual(guarantees[i]!);
      }
    });
    fc.assert(property, {
      seed: Number(process.env.PROPERTY_SEED ?? 14),
      numRuns: Number(process.env.PROPERTY_RUNS ?? 300),
      endOnFailure: true,
    });
    expect(total).toBeGreaterThan(100);
  });

  test("evictions are finite too in a tree of queues with guarantees by model, weights and gangs that may be moved", {
    timeout: 600_000,
  }, () => {
    const terms = fc.record({
      parent: fc.constantFrom(undefined, "x", "x", "y"),
      weight: fc.constantFrom(1, 2),
      models: fc.option(
        fc.nat(4).map((guaranteed) => [{ model: "H100", guaranteed }]),
        { nil: undefined },
      ),
    });
    const tree = fc.record({ terms: fc.array(terms, { minLength: 3, maxLength: 3 }), x: fc.nat(16), y: fc.nat(8) });
    let total = 0;
    const property = fc.property(scene, tree, ({ nodes, guarantees, workloads, delays }, { terms, x, y }) => {
      const w = new World().queue("x", { guaranteed: x, limit: 16 }).queue("y", { guaranteed: y });
      for (const [i, gpus] of nodes.entries()) w.node(`n${i}`, gpus, { model: i % 2 ? "T4" : "H100" });
      for (const [i, name] of ["a", "b", "c"].entries()) w.queue(name, { guaranteed: guarantees[i], ...terms[i] });
      for (const [i, { queue, priority, acts, ...group }] of workloads.entries()) {
        w.submit(`${queue}/w${i}`, group, priority).terms(`w${i}`, { movable: i % 2 === 0, user: `u${i % 3}` });
        if (!acts) continue;
        total += w.cycle().evicted.length;
        for (const name of w.claims.keys()) if (!delays.next().value) w.settle(name);
      }
      total += w.converge();
    });
    fc.assert(property, {
      seed: Number(process.env.PROPERTY_SEED ?? 16),
      numRuns: Number(process.env.PROPERTY_RUNS ?? 200),
      endOnFailure: true,
    });
    expect(total).toBeGreaterThan(50);
  });

  test("large borrowers of a high priority and small guaranteed gangs do not chase each other", () => {
    const w = twoQueues(2).node("n", 3);
    w.run("a/small", { gpus: 2 }).submit("b/small2", { gpus: 2 });
    w.submit("a/large", { gpus: 3 }, "p1").submit("b/large2", { gpus: 3 }, "p1");
    expect(w.converge()).toBeLessThanOrEqual(4);
  });
});
