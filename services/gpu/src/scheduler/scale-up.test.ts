import { describe, expect, test } from "vitest";
import { PLACEHOLDER } from "../ledger/pods.ts";
import { World } from "../world.fixture.ts";

function growing(limit = 16) {
  const w = new World().queue("q", { limit });
  w.hasAutoscaler = true;
  return w;
}

/** A node that came for a gang, with one of its placeholder pods on it. */
function deliverNode(w: World, node: string, gang: string) {
  const labels = { [PLACEHOLDER]: w.claims.get(gang)!.metadata.uid };
  return w.node(node, 4).foreignPod(node, { gpus: 4, labels }, "q");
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

  test("asks for none for a share of a card", () => {
    expect(
      growing()
        .submit("g", { gpus: { "nvidia.com/gpumem": 1000 } })
        .cycle().scaleUps,
    ).toEqual([]);
  });

  test("keeps the nodes that have come from later workloads, and starts once all are there", () => {
    const w = growing().submit("g", { count: 2, gpus: 4 }).submit("small");
    expect(deliverNode(w, "a", "g").cycle()).toMatchObject({ admitted: [], scaleUps: expect.arrayContaining(["g"]) });
    expect(deliverNode(w, "b", "g").cycle()).toMatchObject({ admitted: ["g"], scaleUps: ["small"] });
  });

  test("does not keep them from another queue's guarantee", () => {
    const w = growing().queue("owner", { guaranteed: 4 }).submit("g", { count: 2, gpus: 4 });
    expect(deliverNode(w, "a", "g").submit("owner/rightful", { gpus: 4 }).cycle().admitted).toEqual(["rightful"]);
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
