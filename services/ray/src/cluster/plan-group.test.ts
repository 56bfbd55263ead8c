import type { Pod } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { HOST_INDEX, REPLICA_INDEX, REPLICA_NAME } from "../names.ts";
import { NOW, pod, secondsAgo } from "../ray.fixture.ts";
import { decodeIncarnations, encodeIncarnations } from "./incarnations.ts";
import { type GroupGoal, planGroup } from "./plan-group.ts";
import { INCARNATION } from "./replicas.ts";

/** `index.incarnation.host`, with `-` for the incarnation of a pod from KubeRay. */
function worker(name: string, status?: Pod["status"], metadata?: Partial<Pod["metadata"]>) {
  const [index = "", incarnation = "", host = ""] = name.split(".");
  const labels = { [REPLICA_INDEX]: index, [REPLICA_NAME]: `${index}.${incarnation}`, [HOST_INDEX]: host };
  return pod(name, { labels, annotations: { [INCARNATION]: incarnation }, ...metadata }, status);
}
const FAILED = { phase: "Failed" };
const going = (name: string) => worker(name, {}, { deletionTimestamp: secondsAgo(1) });

function plan(size: number, pods: (Pod | string)[], goal: Partial<GroupGoal> = {}) {
  const all = pods.map((each) => (typeof each === "string" ? worker(each) : each));
  const { keep, add, broken } = planGroup(
    { hosts: 1, fillTo: size, trimTo: size, mustDelete: () => false, history: [], ...goal },
    all,
    NOW,
  );
  return {
    keep: keep.map(({ metadata }) => metadata.name).sort(),
    add: add.map(({ index, incarnation, host }) => `${index}.${incarnation}.${host}`),
    doubts: broken.length,
  };
}

test.for<[string, ReturnType<typeof plan>, string[], string[], number?]>([
  [
    "fills the lowest free index, as its next incarnation",
    plan(3, ["1.0.0"], { history: [2, 1] }),
    ["1.0.0"],
    ["0.2.0", "2.0.0"],
  ],
  ["trims the highest index", plan(1, ["1.0.0", "0.0.0"]), ["0.0.0"], []],
  ["trims what is not ready first", plan(1, [worker("0.0.0", { conditions: [] }), "1.0.0"]), ["1.0.0"], []],
  ["does not count a leaving pod as surplus", plan(1, [going("0.0.0"), "1.0.0"]), ["1.0.0"], []],
  ["replaces a pod only once it is gone", plan(2, [going("0.0.0"), worker("1.0.0", FAILED)]), [], []],
  [
    "lets a pod that keeps dying lie for a while",
    plan(1, [worker("0.3.0", FAILED, { creationTimestamp: secondsAgo(2) })]),
    ["0.3.0"],
    [],
  ],
  ["removes it after that while", plan(1, [worker("0.3.0", FAILED)]), [], []],
  ["completes a replica that was never whole", plan(1, ["0.1.1"], { hosts: 2, history: [1] }), ["0.1.1"], ["0.1.0"]],
  ["doubts a replica that was whole", plan(1, ["0.1.1"], { hosts: 2, history: [2] }), [], [], 1],
  ["doubts a part of a replica from KubeRay", plan(1, ["0.-.1"], { hosts: 2 }), [], [], 1],
  ["removes a whole replica for one dead member", plan(1, ["0.0.0", worker("0.0.1", FAILED)], { hosts: 2 }), [], []],
  [
    "keeps hosts that KubeRay did not label",
    plan(
      2,
      ["a", "b", "c", "d"].map((name) => pod(name)),
      { hosts: 2 },
    ),
    ["a", "b", "c", "d"],
    [],
  ],
  [
    "gives up only one replica of those for a dead host",
    plan(2, [pod("a", {}, FAILED), pod("b"), pod("c"), pod("d")], { hosts: 2 }),
    ["b", "c"],
    [],
  ],
])("the plan %s", ([, actual, keep, add, doubts = 0]) => {
  expect(actual).toEqual({ keep, add, doubts });
});

test("through any resizing, loss and half-done reconcile, a group never overshoots and never reuses a name", () => {
  const reconcile = fc.record({ size: fc.nat(4), lose: fc.option(fc.nat()), writes: fc.nat(8) });
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 3 }), fc.array(reconcile, { maxLength: 30 }), (hosts, reconciles) => {
      let pods: Pod[] = [];
      let history: number[] = [];
      const used = new Set<string>();
      const goalOf = (size: number) => ({ hosts, fillTo: size, trimTo: size, mustDelete: () => false, history });
      for (const { size, lose, writes } of reconciles) {
        const { keep, add, history: planned } = planGroup(goalOf(size), pods, NOW);
        const names = add.slice(0, writes).map(({ index, incarnation, host }) => `${index}.${incarnation}.${host}`);
        for (const name of names) expect(used.size).toBeLessThan(used.add(name).size);
        pods = [...keep, ...names.map((name) => worker(name))];
        expect(pods.length).toBeLessThanOrEqual(size * hosts);
        history = planned;
        history = decodeIncarnations(encodeIncarnations(planGroup(goalOf(size), pods, NOW).history));
        // A member lost before its replica was ever whole is made again under its name.
        if (lose !== null && names.length === add.length) pods.splice(lose % Math.max(pods.length, 1), 1);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("incarnations survive their text, and any other text is no history", () => {
  fc.assert(
    fc.property(fc.array(fc.nat(3)), (counts) => {
      expect(decodeIncarnations(encodeIncarnations(counts))).toEqual(counts);
    }),
    { seed: 1 },
  );
  for (const text of ["x", "1x", "1x99999,1x99999", "-1x2"]) expect(decodeIncarnations(text)).toEqual([]);
});
