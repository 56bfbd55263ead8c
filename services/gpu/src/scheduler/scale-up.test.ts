import { describe, expect, test } from "vitest";
import { World } from "../world.fixture.ts";

function growing(limit = 16) {
  const w = new World().queue("q", { limit });
  w.hasAutoscaler = true;
  return w;
}

describe("a waiting gang", () => {
  test("asks for nodes if there are none, or too few are free", () => {
    expect(growing().submit("g", { count: 2, gpus: 4 }).cycle().scaleUps).toEqual(["g"]);
    const cycle = growing().node("n", 4).run("first", { gpus: 4 }).submit("g", { gpus: 4 }).cycle();
    expect([cycle.scaleUps, cycle.reason("g")]).toEqual([["g"], "ScalingUp"]);
  });

  test("asks for none beyond its queue's limit, counting what those ahead of it have asked for", () => {
    const w = growing(10)
      .submit("a", { gpus: 8 })
      .submit("b", { gpus: 4 })
      .submit("c", { gpus: 2 })
      .submit("d", { count: 3, gpus: 4 });
    expect(w.cycle().scaleUps).toEqual(["a", "c"]);
  });

  test("that runs already asks for the nodes to grow on", () => {
    const w = growing(12).node("n", 4).run("g", { count: 8, minCount: 1, step: 1, gpus: 4 }).settle("g");
    const cycle = w.cycle();
    expect([cycle.scaleUps, cycle.reason("g")]).toEqual([["g"], "ScalingUp"]);
  });

  test("asks for none for a share of a card", () => {
    expect(
      growing()
        .submit("g", { gpus: { "nvidia.com/gpumem": 1000 } })
        .cycle().scaleUps,
    ).toEqual([]);
  });

  test("goes on asking while only some of its nodes have come, and starts once all are there", () => {
    const w = growing().submit("g", { count: 2, gpus: 4 });
    expect(w.node("a", 4).cycle()).toMatchObject({ admitted: [], scaleUps: ["g"] });
    expect(w.node("b", 4).cycle()).toMatchObject({ admitted: ["g"], scaleUps: [] });
  });

  test("is not booked on a node that an autoscaler is removing, whatever it tolerates", () => {
    const taints = [{ key: "karpenter.sh/disrupted", effect: "NoSchedule" }];
    const w = new World().queue("q").node("n", 4, { spec: { taints } });
    expect(
      w
        .submit("g", { spec: { tolerations: [{ operator: "Exists" }] } })
        .cycle()
        .message("g"),
    ).toContain("autoscaler");
  });
});

describe("a queue with placement: Scheduler", () => {
  const borrowed = (guaranteed: number) => {
    const w = new World().queue("q").queue("owner", { guaranteed, placement: "Scheduler" }).node("n", 4);
    return w.run("old", { gpus: 2 }).settle("old").run("new", { gpus: 2 }).settle("new");
  };

  test("takes its guarantee back once, and the cards are kept until its pods are bound", () => {
    const w = borrowed(2).run("owner/rightful", { gpus: 2 });
    expect(w.cycle().evicted).toEqual(["new"]);
    expect(w.cycle().evicted).toEqual([]);
    w.settle("new").settle("new");
    expect(w.phase("new")).toBe("Queued");
    expect(w.cycle()).toMatchObject({ admitted: [], evicted: [] });
  });

  test("evicts nobody for what is above its guarantee, or would not fit the nodes anyway", () => {
    expect(borrowed(1).run("owner/greedy", { gpus: 2 }).cycle().evicted).toEqual([]);
    expect(borrowed(8).run("owner/large", { gpus: 8 }).cycle().evicted).toEqual([]);
  });
});
