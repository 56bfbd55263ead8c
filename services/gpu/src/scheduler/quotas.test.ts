import { describe, expect, test } from "vitest";
import { World } from "../world.fixture.ts";
import { schedule } from "./cycle.ts";
import { History } from "./order/history.ts";
import { queueStatus } from "./queue-status.ts";

function statusOf(w: World, name: string) {
  const outcome = schedule(w.snapshot(), w.memory, { backfillMs: 0, mostAdmissions: 0 });
  return queueStatus(w.queues.get(name)!, [...w.queues.values()], outcome, new Date(w.now));
}

describe("a quota by model", () => {
  const mixed = () => new World().node("h", 8, { model: "NVIDIA-H100-80GB-HBM3" }).node("t", 8, { model: "Tesla-T4" });
  const h100 = { annotations: { "nvidia.com/use-gputype": "H100" } };

  test("binds that model and leaves the others, which a workload that accepts several then takes", () => {
    const w = mixed()
      .queue("q", { models: [{ model: "h100", limit: 4 }] })
      .run("first", { gpus: 4, ...h100 });
    expect(w.run("any", { gpus: 4 }).nodesOf("any")).toEqual(["t"]);
    expect(w.submit("more", h100).cycle().message("more")).toBe("too little is left of queue q's limit of 4 h100");
    expect(
      w
        .submit("large", { gpus: 5, ...h100 })
        .cycle()
        .reason("large"),
    ).toBe("AboveLimit");
    expect(statusOf(w, "q").models).toEqual([{ model: "h100", used: 4 }]);
  });

  test("of A10 is not one of A100", () => {
    const w = new World().node("n", 1, { model: "NVIDIA A100" }).queue("q", { models: [{ model: "A10", limit: 0 }] });
    expect(w.run("g").nodesOf("g")).toEqual(["n"]);
  });

  test("counts pods that were never booked, and binds a queue that leaves placement to kube-scheduler", () => {
    const w = mixed()
      .queue("q", { placement: "Scheduler", models: [{ model: "H100", limit: 4 }] })
      .foreignPod("h", { gpus: 3 }, "q");
    expect(w.submit("any", { gpus: 2 }).cycle().reason("any")).toBe("QuotaInUse");
    expect(
      w
        .finish("any")
        .submit("t4", { gpus: 2, spec: { nodeSelector: { "nvidia.com/gpu.product": "Tesla-T4" } } })
        .cycle().admitted,
    ).toEqual(["t4"]);
  });

  test("that is guaranteed is taken back from a queue above its own, although that is within its total", () => {
    const spec = { guaranteed: 8, models: [{ model: "H100", guaranteed: 4 }] };
    const w = mixed()
      .queue("a", spec)
      .queue("b", spec)
      .run("b/old", { gpus: 4, ...h100 })
      .run("b/new", { gpus: 4, ...h100 });
    expect(w.submit("a/rightful", { gpus: 4, ...h100 }).cycle().evicted).toEqual(["new"]);
    expect([w.converge(), w.phase("rightful"), w.phase("new")]).toEqual([0, "Admitted", "Queued"]);
  });

  test("that is guaranteed is taken back from a queue that has no models and borrows, and is given out first", () => {
    const queues = () =>
      mixed()
        .queue("a", { models: [{ model: "H100", guaranteed: 8 }] })
        .queue("b");
    expect(
      queues()
        .run("b/all", { gpus: 8, ...h100 })
        .submit("a/wants", h100)
        .cycle().evicted,
    ).toEqual(["all"]);
    expect(
      queues()
        .submit("b/all", { gpus: 8, ...h100 })
        .submit("a/wants", h100)
        .cycle().admitted,
    ).toEqual(["wants"]);
  });

  test.for(["Scheduler", "Remuda"] as const)("binds a pool that has no node yet, under placement: %s", (placement) => {
    const w = new World().queue("q", { placement, models: [{ model: "H100", limit: 4 }] });
    w.hasAutoscaler = true;
    const spec = { nodeSelector: { "cloud.google.com/gke-accelerator": "nvidia-h100-80gb" } };
    const cycle = w
      .submit("large", { gpus: 8, spec })
      .submit("first", { gpus: 4, spec })
      .submit("second", { gpus: 4, spec })
      .cycle();
    expect([cycle.reason("large"), [...cycle.admitted, ...cycle.scaleUps]]).toEqual(["AboveLimit", ["first"]]);
  });

  test("takes nothing from a queue that has no models and is within its guarantee", () => {
    const w = mixed()
      .queue("a", { models: [{ model: "H100", guaranteed: 4 }] })
      .queue("b", { guaranteed: 8 });
    expect(
      w
        .run("b/all", { gpus: 8, ...h100 })
        .submit("a/wants", h100)
        .cycle().evicted,
    ).toEqual([]);
  });
});

describe("a tree of queues", () => {
  const departments = (research: object = {}) =>
    new World()
      .node("n", 8)
      .queue("research", { namespaces: [], guaranteed: 6, ...research })
      .queue("vision", { parent: "research", guaranteed: 2 })
      .queue("speech", { parent: "research", guaranteed: 2 })
      .queue("ads", { guaranteed: 2 });

  test("has a parent's limit bind its children together", () => {
    const w = departments({ limit: 6 }).run("vision/v", { gpus: 5 });
    expect(w.submit("speech/s", { gpus: 3 }).cycle().message("s")).toBe(
      "too little is left of queue research's limit of 6 GPUs",
    );
    expect(statusOf(w, "research")).toMatchObject({ used: 5, admitted: 1, waiting: 1 });
  });

  test("serves a child's guarantee from a sibling under that limit", () => {
    const w = departments({ limit: 6 }).run("vision/old", { gpus: 3 }).run("vision/new", { gpus: 3 });
    expect(w.submit("speech/s", { gpus: 2 }).cycle().evicted).toEqual(["new"]);
  });

  test("gives a department's spare cards to its own teams first, and takes them back for those", () => {
    expect(departments().submit("ads/early", { gpus: 6 }).submit("vision/late", { gpus: 6 }).cycle().admitted).toEqual([
      "late",
    ]);
    const w = departments().run("ads/own", { gpus: 2 }).run("ads/borrowed", { gpus: 6 });
    expect(w.submit("vision/v", { gpus: 5 }).cycle().evicted).toEqual(["borrowed"]);
  });

  test("lets no outsider take what a team borrows within its department's guarantee", () => {
    const w = departments().queue("ads", { guaranteed: 8 }).run("vision/v", { gpus: 6 });
    expect(w.submit("ads/a", { gpus: 4 }).cycle().evicted).toEqual([]);
  });

  test("treats a parent's own workloads as a child's that has the rest of its guarantee", () => {
    const w = departments({ namespaces: ["research"] }).run("research/all", { gpus: 8 });
    expect(w.submit("vision/v", { gpus: 2 }).cycle().evicted).toEqual(["all"]);
  });

  test.for([
    ["ParentNotFound", "absent"],
    ["ParentCycle", "vision"],
    ["ParentCycle", "research"],
  ])("says %s for the parent %s, and stops no work", ([reason, parent]) => {
    const w = departments({ parent }).run("speech/s").run("vision/v");
    expect(statusOf(w, "research").conditions).toMatchObject([{ type: "Ready", status: "False", reason }]);
  });
});

describe("spare cards", () => {
  const HOUR = 3_600_000;

  test("that come free at once are shared by weight", () => {
    const w = new World().node("n", 6).queue("a", { weight: 2 }).queue("b");
    for (const queue of ["a", "b"]) for (let i = 0; i < 6; i++) w.submit(`${queue}/${queue}${i}`);
    w.cycle();
    expect([w.used("a"), w.used("b")]).toEqual([4, 2]);
  });

  function afterHeavyUse() {
    const w = new World().node("n", 8).queue("heavy").queue("light").run("heavy/past", { gpus: 8 });
    w.cycle();
    w.now += 100 * HOUR;
    w.finish("past").cycle();
    return w.submit("heavy/early", { gpus: 8 }).submit("light/late", { gpus: 8 });
  }

  test("go last to the queue that has borrowed most, also after a restart", () => {
    const w = afterHeavyUse();
    const history = w.memory.history.stored("heavy");
    w.queues.set("heavy", { ...w.queues.get("heavy")!, status: { history } });
    w.memory.history = new History();
    expect(w.cycle().admitted).toEqual(["late"]);
  });

  test("count for half after each half-life, and are stored unchanged meanwhile", () => {
    const w = afterHeavyUse().finish("early").finish("late");
    const stored = w.memory.history.stored("heavy");
    const heavy = schedule(w.snapshot(), w.memory, { backfillMs: 0, mostAdmissions: 0 }).tree.totals.get("heavy")!;
    const before = w.memory.history.borrowedBy(heavy, w.now);
    w.now += 7 * 24 * HOUR;
    w.cycle();
    expect(w.memory.history.borrowedBy(heavy, w.now) / before).toBeCloseTo(0.5);
    expect(w.memory.history.stored("heavy")).toEqual(stored);
  });
});

describe("within a queue", () => {
  test("a colleague's one job goes before the rest of another's many", () => {
    const w = new World().node("n", 2).queue("q");
    for (let i = 0; i < 20; i++) w.submit(`many${i}`).terms(`many${i}`, { user: "ann" });
    w.cycle();
    w.submit("one").terms("one", { user: "bob" }).cycle();
    expect(w.finish("many0").cycle().admitted).toEqual(["one"]);
  });

  test("a workload's own PriorityClass takes the place of its pods'", () => {
    const w = new World().node("n", 1).queue("q").run("low", {}, "p1");
    expect(w.submit("urgent").terms("urgent", { priorityClassName: "p2" }).cycle().evicted).toEqual(["low"]);
  });

  test("ShortestFirst favours a short limit, until the longer has waited four times the difference", () => {
    const first = (laterByHours: number) => {
      const w = new World()
        .node("n", 1)
        .queue("q", { order: "ShortestFirst" })
        .submit("long")
        .terms("long", { maxRunSeconds: 3 * 3600 });
      w.now += laterByHours * 3_600_000;
      return w.submit("short").terms("short", { maxRunSeconds: 3600 }).cycle().admitted;
    };
    expect([first(7), first(9)]).toEqual([["short"], ["long"]]);
  });
});
