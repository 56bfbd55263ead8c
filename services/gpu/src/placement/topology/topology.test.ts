import { describe, expect, test } from "vitest";
import { World } from "../../world.fixture.ts";

const BLOCK = "cloud.google.com/gce-topology-block";
const RACK = "cloud.google.com/gce-topology-subblock";

/** Nodes of 4 cards, each named by its block, its rack and a number. Racks have the same names in every block. */
function cluster(...names: string[]) {
  const w = new World().queue("q");
  for (const name of names) w.node(name, 4, { labels: { [BLOCK]: name[0]!, [RACK]: name[1]!, name } });
  return w;
}
const asking = (how: string, key: string, more = {}) => ({
  annotations: { [`kueue.x-k8s.io/podset-${how}-topology`]: key, ...more },
});
const on = (name: string, gpus = 4) => ({ gpus, spec: { nodeSelector: { name } } });
const racksOf = (w: World, name: string) => w.nodesOf(name)?.map((node) => node?.slice(0, 2));

describe("with no annotation", () => {
  test.for([
    [2, ["by", "by"]],
    [3, ["ax", "ax", "ax"]],
    [4, ["ax", "ax", "ax", "ay"]],
    [6, ["ax", "ax", "ax", "ay", "by", "by"]],
  ] as const)(
    "a gang of %i nodes goes into the smallest domain that holds it, with neighbours together",
    ([count, racks]) => {
      const w = cluster("ax1", "by1", "ay1", "ax2", "cx1", "by2", "ax3");
      expect(racksOf(w.run("g", { count, gpus: 4 }), "g")).toEqual(racks);
    },
  );

  test("a gang that fits on one node goes there", () => {
    expect(cluster("ax1", "ax2").run("part", on("ax1", 3)).run("g", { count: 3 }).nodesOf("g")).toEqual([
      "ax2",
      "ax2",
      "ax2",
    ]);
  });

  test("each pod of an indexed Job takes the member of its rank, in whatever order they come", () => {
    const w = cluster("ax1", "ax2", "ay1").run("g", { count: 3, gpus: 4 }).obey("g");
    w.pods = w.pods.map((pod, i) => {
      const labels = { ...pod.metadata.labels, "batch.kubernetes.io/job-completion-index": String(2 - i) };
      return { ...pod, metadata: { ...pod.metadata, labels } };
    });
    w.sync("g");
    expect(w.status("g")?.members?.map(({ pod }) => pod?.uid)).toEqual(
      w.pods.map(({ metadata }) => metadata.uid).reverse(),
    );
  });
});

describe("a required topology", () => {
  const pair = { count: 2, gpus: 4, ...asking("required", RACK) };

  test("is waited for, and named, where a preferred one is not", () => {
    const w = cluster("ax1", "ax2", "bx1").run("blocker", on("ax2"));
    expect(w.submit("g", pair).cycle().message("g")).toBe(`no single ${RACK} has room for 2 pods of w`);
    expect(
      w
        .finish("g")
        .submit("p", { ...pair, ...asking("preferred", RACK) })
        .cycle().admitted,
    ).toEqual(["p"]);
  });

  test("that no domain or label can meet never fits", () => {
    expect(cluster("ax1", "bx1").submit("g", pair).cycle().reason("g")).toBe("NeverFits");
    expect(cluster("ax1").submit("g", asking("required", "rack")).cycle().message("g")).toContain(
      "no node has the label rack",
    );
  });

  test("is shared by the pod sets of one group, and by a replacement", () => {
    const together = asking("required", BLOCK, { "kueue.x-k8s.io/podset-group-name": "g" });
    const w = cluster("ax1", "bx1", "by1")
      .run("g", [
        { name: "leader", gpus: 4, ...together },
        { gpus: 4, ...together },
      ])
      .settle("g");
    expect(racksOf(w, "g")?.sort()).toEqual(["bx", "by"]);
    w.loseNode("by1");
    expect(w.settle("g").cycle()).toMatchObject({ admitted: [] });
    expect(w.node("bz1", 4, { labels: { [BLOCK]: "b" } }).cycle().admitted).toEqual(["g"]);
  });

  test("is not dropped where kube-scheduler chooses the nodes", () => {
    const w = cluster("ax1", "ax2").queue("q", { placement: "Scheduler" });
    expect(w.submit("g", pair).cycle().message("g")).toContain("nor keep a required topology");
  });

  test("is what preemption empties", () => {
    const w = cluster("ax1", "ax2", "bx1", "bx2", "cx1").queue("owner", { guaranteed: 8 });
    w.run("a1", on("ax1")).run("a2", on("ax2")).run("b1", on("bx1", 1));
    expect(w.submit("owner/g", pair).cycle().evicted).toEqual(["b1"]);
  });

  test("is what is held", () => {
    const w = cluster("ax1", "ax2", "bx1", "bx2")
      .run("a1", on("ax1", 3))
      .run("a2", on("ax2", 3))
      .run("b1", on("bx1", 1));
    w.submit("g", pair).now += 700_000;
    expect(racksOf(w.run("small"), "small")).toEqual(["ax"]);
  });
});

describe("a large gang that waits because free cards are scattered", () => {
  function scattered(gpus: number, terms: object) {
    const w = new World().queue("q").node("a", 4).node("b", 4);
    w.run("filler", { gpus: 4 - gpus })
      .run("first", { gpus })
      .run("second", { gpus: 2 })
      .finish("filler");
    return w.terms("first", terms).settle("first").submit("large", { gpus: 4 });
  }

  test("has a gang that allows it moved, and then both run", () => {
    const w = scattered(1, { movable: true });
    expect([w.cycle().evicted, w.status("first")?.eviction?.message]).toEqual([
      ["first"],
      expect.stringMatching(/^moved for/),
    ]);
    expect([w.converge(), w.phase("large"), w.nodesOf("first")]).toEqual([0, "Admitted", w.nodesOf("second")]);
  });

  test("moves none that has not opted in, has no room elsewhere, or is about to end", () => {
    const worlds = [
      scattered(1, {}),
      scattered(3, { movable: true }),
      scattered(1, { movable: true, maxRunSeconds: 60 }),
    ];
    expect(worlds.map((w) => w.cycle().evicted)).toEqual([[], [], []]);
  });
});
