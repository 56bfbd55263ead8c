import { describe, expect, test } from "vitest";
import { type GroupOptions, type NodeOptions, World } from "../world.fixture.ts";

const world = () => new World().queue("q");
const required = (...nodeSelectorTerms: object[]) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const taint = (effect: string) => ({ spec: { taints: [{ key: "team", value: "a", effect }] } });

describe("fit", () => {
  test.for<[string, NodeOptions, GroupOptions, string | undefined]>([
    ["too many cards", {}, { gpus: 3 }, "no node has 3 GPUs"],
    ["too much CPU", { cpu: 8 }, { cpu: 9 }, "no node with 1 GPU has 9 CPU"],
    [
      "a resource that no node has",
      {},
      { gpus: { "nvidia.com/gpu": 1, "rdma/ib": 1 } },
      "no node with 1 GPU has 1 rdma/ib",
    ],
    ["too few pod slots", { pods: 1 }, { count: 2 }, "the nodes have room for 1 of the 2 pods of w"],
    ["a cordon", { spec: { unschedulable: true } }, {}, "every node with GPUs that suits w is cordoned or not Ready"],
    ["a taint", taint("NoSchedule"), {}, "every node with GPUs that suits w has a taint that it does not tolerate"],
    ["a tolerated taint", taint("NoExecute"), { spec: { tolerations: [{ key: "team", value: "a" }] } }, undefined],
    ["a toleration of everything", taint("NoSchedule"), { spec: { tolerations: [{ operator: "Exists" }] } }, undefined],
    ["a taint that is only a preference", taint("PreferNoSchedule"), {}, undefined],
    [
      "a node selector",
      {},
      { spec: { nodeSelector: { zone: "b" } } },
      "no node with GPUs matches the node selector and affinity of w",
    ],
    [
      "a second affinity term",
      { labels: { zone: "b" } },
      { spec: required({}, { matchExpressions: [{ key: "zone", operator: "Exists" }] }) },
      undefined,
    ],
    [
      "another node's name",
      {},
      { spec: required({ matchFields: [{ key: "metadata.name", operator: "In", values: ["m"] }] }) },
      "no node with GPUs matches the node selector and affinity of w",
    ],
    ["another model", {}, { annotations: { "nvidia.com/use-gputype": "H100, T4" } }, "no node has 1 H100 or T4"],
    [
      "a model with spaces for hyphens",
      { model: "Tesla-T4" },
      { annotations: { "nvidia.com/use-gputype": "tesla t4" } },
      undefined,
    ],
    [
      "an excluded model",
      {},
      { annotations: { "nvidia.com/nouse-gputype": "a100" } },
      "no node has 1 GPU of those selected",
    ],
    [
      "an excluded UUID",
      { hami: true },
      { gpus: 2, annotations: { "nvidia.com/nouse-gpuuuid": "n-0" } },
      "no node has 2 GPUs of those selected",
    ],
    [
      "cards on two NUMA nodes",
      { hami: true },
      { gpus: 2, annotations: { "nvidia.com/numa-bind": "true" } },
      "no node has 2 GPUs on one NUMA node",
    ],
    [
      "a share on the stock plugin",
      {},
      { gpus: { "nvidia.com/gpumem": 100 } },
      "a share of a card or a chosen card needs HAMi's device plugin",
    ],
    [
      "a share above the card",
      { hami: true },
      { gpus: { "nvidia.com/gpumem": 16_001 } },
      "no node has 1 GPU with 16001 MiB",
    ],
  ])("%s", ([, node, group, problem]) => {
    const outcome = world().node("n", 2, node).submit("a", group).cycle();
    expect(outcome.message("a")).toBe(problem && `it would not fit even if nothing else ran: ${problem}`);
    expect(outcome.admitted).toEqual(problem ? [] : ["a"]);
  });

  test("a card takes shares until its memory, compute or slots run out", () => {
    const admitted = (gpus: Record<string, number>) => {
      const w = world().node("n", 1, { hami: true });
      for (let i = 0; i < 12; i++) w.submit(`c${i}`, { gpus });
      return w.cycle().admitted.length;
    };
    expect(admitted({ "nvidia.com/gpumem": 5000 })).toBe(3);
    expect(admitted({ "nvidia.com/gpumem": 100, "nvidia.com/gpucores": 25 })).toBe(4);
    expect(admitted({ "nvidia.com/gpumem": 100, "nvidia.com/gpucores": 100 })).toBe(1);
    expect(admitted({ "nvidia.com/gpumem": 100 })).toBe(10);
  });

  test("a group that the others would crowd out is placed first", () => {
    const w = world()
      .node("a", 1, { cpu: 4, labels: { disk: "ssd" } })
      .node("b", 2, { cpu: 4 });
    w.run("gang", [{ name: "head", gpus: 0, cpu: 4, spec: { nodeSelector: { disk: "ssd" } } }, { cpu: 4 }]);
    expect(w.nodesOf("gang")).toEqual(["a", "b"]);
  });

  test("an unbooked pod is counted by its annotation, and one without closes its HAMi node", () => {
    const annotations = { "hami.io/vgpu-devices-allocated": "n-0,NVIDIA,12000,0:;" };
    const w = world().node("n", 1, { hami: true }).foreignPod("n", { annotations });
    w.submit("large", { gpus: { "nvidia.com/gpumem": 4001 } }).submit("small", { gpus: { "nvidia.com/gpumem": 4000 } });
    expect(w.cycle().admitted).toEqual(["small"]);
    expect(world().node("n", 2, { hami: true }).foreignPod("n", {}).submit("a").cycle().admitted).toEqual([]);
  });
});

describe("order", () => {
  test("is by priority, then age", () => {
    const w = world().node("n", 3).submit("z-old").submit("young").submit("youngest").submit("urgent", {}, "p1");
    expect(w.cycle().admitted).toEqual(["urgent", "z-old", "young"]);
  });

  test("puts a guarantee before any borrower", () => {
    const w = world().queue("sure", { guaranteed: 1 }).node("n", 2);
    w.submit("borrower", {}, "p3").submit("second", {}, "p3").submit("sure/owed").submit("sure/extra");
    expect(w.cycle().admitted).toEqual(["owed", "borrower"]);
  });

  test("counts shares exactly against the limit", () => {
    const w = new World().queue("q", { limit: 0.3 }).node("n", 4, { hami: true });
    for (const name of "abcd") w.submit(name, { gpus: { "nvidia.com/gpumem-percentage": 10 } });
    const outcome = w.cycle();
    expect([outcome.admitted, outcome.reason("d")]).toEqual([["a", "b", "c"], "QuotaInUse"]);
  });

  test("a missing PriorityClass is waited for", () => {
    expect(world().node("n", 1).submit("a", {}, "nope").cycle().message("a")).toBe("PriorityClass nope does not exist");
  });

  test.for([
    ["cards", () => world().node("n", 4)],
    ["quota", () => new World().queue("q", { limit: 4 }).node("n", 16)],
  ] as const)("small claims fill gaps but cannot starve a large one of %s", ([, make]) => {
    const w = make().run("s0").run("s1").submit("large", { gpus: 4 });
    const running = ["s0", "s1"];
    let overtakers = 0;
    for (let i = 2; w.phase("large") !== "Admitted" && i < 50; i++) {
      const admitted = w
        .finish(running.shift() ?? "")
        .submit(`s${i}`)
        .cycle()
        .admitted.filter((name) => name !== "large");
      running.push(...admitted);
      overtakers += admitted.length;
    }
    expect([w.phase("large"), overtakers]).toEqual(["Admitted", 4]);
  });

  test("after a long wait only the node closest to free is held", () => {
    const w = world()
      .node("a", 4, { labels: { is: "a" } })
      .node("b", 4, { labels: { is: "b" } });
    w.run("x", { gpus: 3, spec: { nodeSelector: { is: "a" } } }).run("y", { spec: { nodeSelector: { is: "b" } } });
    w.submit("large", { gpus: 4 }).now += 601_000;
    const outcome = w.submit("gap").submit("late").cycle();
    expect([w.nodesOf("gap"), outcome.reason("late")]).toEqual([["a"], "HeldForAnother"]);
  });

  test("nothing is held for a claim that only other people's pods keep out", () => {
    const w = world().node("n", 4).foreignPod("n", {}).submit("large", { gpus: 4 });
    w.now += 601_000;
    expect(w.submit("small").cycle().admitted).toEqual(["small"]);
  });

  test("pods join a running gang a whole step at a time, and elastic extras yield to those who wait", () => {
    const w = world().node("n", 5).run("ray", { count: 2, step: 2 });
    w.submit("ray", { count: 6, step: 2 }).cycle();
    expect(w.status("ray")?.granted).toEqual({ w: 4 });
    const elastic = world().node("n", 4).submit("elastic", { count: 4, minCount: 1 }).submit("later", { gpus: 2 });
    elastic.cycle();
    expect([elastic.status("elastic")?.granted, elastic.phase("later")]).toEqual([{ w: 2 }, "Admitted"]);
  });
});

describe("preemption", () => {
  const on = (is: string, options: GroupOptions = {}) => ({ ...options, spec: { nodeSelector: { is } } });
  const nodes = (w: World, names: string, gpus: number) => {
    for (const is of names.split("")) w.node(is, gpus, { labels: { is } });
    return w;
  };

  test("takes one large gang before several small ones", () => {
    const w = nodes(world(), "ab", 4).run("big", on("a", { gpus: 4 }));
    for (const name of ["s1", "s2", "s3", "s4"]) w.run(name, on("b"));
    expect(w.submit("urgent", { gpus: 4 }, "p1").cycle().evicted).toEqual(["big"]);
  });

  test("takes one gang that spans the nodes before one on each", () => {
    const w = world().node("a", 2).node("b", 2).run("wide", { count: 2, gpus: 2 }).node("c", 2).node("d", 2);
    w.run("x", { gpus: 2 }).run("y", { gpus: 2 });
    expect(w.submit("urgent", { count: 2, gpus: 2 }, "p1").cycle().evicted).toEqual(["wide"]);
  });

  test("clears the node that needs the fewest, and spares the rest", () => {
    const w = nodes(world(), "ab", 4).run("b1", on("b")).run("b2", on("b"));
    for (const name of ["a1", "a2", "a3"]) w.run(name, on("a"));
    expect(w.submit("urgent", { gpus: 4 }, "p1").cycle().evicted).toEqual(["b1", "b2"]);
  });

  test("takes the lowest priority, and then the newest", () => {
    const w = world().node("n", 3).run("old").run("new").run("better", {}, "p1");
    expect(w.submit("urgent", {}, "p2").cycle().evicted).toEqual(["new"]);
  });

  test("frees quota as well as cards, and CPU too", () => {
    const limited = new World().queue("q", { limit: 1 }).node("n", 4).run("low");
    expect(limited.submit("urgent", {}, "p1").cycle().evicted).toEqual(["low"]);
    const busy = world().node("n", 4, { cpu: 8 }).run("light").run("heavy", { cpu: 6 });
    expect(busy.submit("urgent", { cpu: 4 }, "p1").cycle().evicted).toEqual(["heavy"]);
  });

  test.for<[string, (w: World) => World]>([
    ["an equal priority", (w) => w.run("a", { gpus: 2 }, "p1").submit("urgent", {}, "p1")],
    ["a class that never preempts", (w) => w.run("a", { gpus: 2 }).submit("urgent", {}, "polite")],
    [
      "a preemptor that a higher priority would still keep out",
      (w) => w.run("a").run("b", {}, "p3").submit("urgent", { gpus: 2 }, "p1"),
    ],
    [
      "a preemptor that another's pod would still keep out",
      (w) => w.run("a").foreignPod("n", {}).submit("urgent", { gpus: 2 }, "p1"),
    ],
    ["a priority in another queue", (w) => w.run("a", { gpus: 2 }).queue("r").submit("r/urgent", {}, "p3")],
    [
      "a claim beyond its guarantee",
      (w) => w.run("a", { gpus: 2 }).queue("r", { guaranteed: 1 }).submit("r/urgent", { gpus: 2 }),
    ],
    [
      "a queue within its own guarantee",
      (w) => w.queue("q", { guaranteed: 2 }).run("a", { gpus: 2 }).queue("r", { guaranteed: 1 }).submit("r/urgent"),
    ],
  ])("evicts nobody for %s", ([, arrange]) => {
    const outcome = arrange(world().node("n", 2)).cycle();
    expect([outcome.evicted, outcome.reason("urgent")]).toEqual([[], "NoRoom"]);
  });

  test("reclaims no further than the borrower's guarantee", () => {
    const w = new World()
      .queue("q", { guaranteed: 2 })
      .queue("r", { guaranteed: 2 })
      .node("n", 3)
      .run("a")
      .run("b")
      .run("c");
    expect(w.submit("r/owed", { gpus: 2 }).cycle().evicted).toEqual([]);
    expect(w.submit("owed", { gpus: 1 }).cycle().evicted).toEqual(["c"]);
  });

  test("evicts once, however many passes the victim takes to stop, and across a restart", () => {
    const w = world().node("n", 2).run("a").run("b").settle("b").submit("urgent", {}, "p1");
    expect(w.cycle().evicted).toEqual(["b"]);
    w.memory = new World().memory;
    expect(w.cycle()).toMatchObject({ evicted: [], admitted: [] });
    expect(w.settle("b").submit("rival", {}, "polite").cycle().admitted).toEqual(["urgent"]);
  });

  test("evicts nobody for quota that a deleted claim is about to give back", () => {
    const w = new World().queue("q", { limit: 2 }).node("n", 4).run("live").run("deleted");
    w.deleteClaim("deleted");
    expect(w.submit("urgent", {}, "p1").cycle()).toMatchObject({ evicted: [], admitted: [] });
    expect(w.finish("deleted").cycle().admitted).toEqual(["urgent"]);
  });

  test("does not take a queue for a borrower on account of a deleted claim", () => {
    const w = new World().queue("q", { guaranteed: 1 }).queue("r", { guaranteed: 2 }).node("n", 2);
    w.run("live").run("deleted").deleteClaim("deleted");
    expect(w.submit("r/owed", { gpus: 2 }).cycle().evicted).toEqual([]);
  });

  test("reclaims neither from nor for a queue that leaves placement to kube-scheduler", () => {
    const from = new World().queue("q", { placement: "Scheduler" }).queue("r", { guaranteed: 1 }).node("n", 1);
    const waiting = from.run("borrower").foreignPod("n", {}).submit("r/owed").cycle();
    expect([waiting.evicted, waiting.reason("owed")]).toEqual([[], "NoRoom"]);
    const by = world().queue("r", { guaranteed: 1, placement: "Scheduler" }).node("n", 1).run("borrower");
    expect(by.submit("r/owed").cycle()).toMatchObject({ evicted: [], admitted: ["owed"] });
  });

  test("two preemptors do not count on the same victim", () => {
    const w = world().node("n", 2).run("a").run("b").submit("one", {}, "p1").submit("two", {}, "p1");
    expect(w.cycle().evicted).toEqual(["a", "b"]);
  });
});
