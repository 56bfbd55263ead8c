import { expect, test, vi } from "vitest";
import { World } from "../world.fixture.ts";
import { Admitter } from "./admitter.ts";

const sweep = Array.from({ length: 50 }, (_, i) => `trial-${i}`);

test("of many claims that are alike, one is tried in vain, and all have its reason", () => {
  const world = new World().node("a", 4).queue("q");
  for (const name of sweep) world.submit(name, { count: 2, labels: { job: name } });
  const tries = vi.spyOn(Admitter.prototype, "admit");
  const { admitted, reason } = world.cycle();
  expect(tries).toHaveBeenCalledTimes(3);
  tries.mockRestore();
  expect(admitted).toEqual(sweep.slice(0, 2));
  expect(new Set(sweep.slice(2).map(reason))).toEqual(new Set(["NoRoom"]));
});

test("one that differs in its size or its priority has a try of its own", () => {
  const world = new World().node("a", 3).queue("q").run("low", { count: 2 }, "p1");
  world.submit("first", { count: 2 }, "p1").submit("second", { count: 2 }, "p1").submit("smaller", { count: 1 }, "p1");
  expect(world.cycle().admitted).toEqual(["smaller"]);
  expect(world.submit("urgent", { count: 2 }, "p3").cycle().evicted).toEqual(["low"]);
});

test("one that differs only in its labels has a try of its own where an anti-affinity may select it", () => {
  const term = { topologyKey: "host", labelSelector: { matchLabels: { noisy: "yes" } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const world = new World().node("a", 2, { labels: { host: "a" } }).queue("q");
  world.foreignPod("a", { gpus: 0, spec: { affinity } }, "q");
  world.submit("noisy", { labels: { noisy: "yes" } }).submit("quiet", { labels: { noisy: "no" } });
  expect(world.cycle().admitted).toEqual(["quiet"]);
});

test("each asks for nodes of its own", () => {
  const world = new World().node("a", 1).queue("q").run("running");
  world.hasAutoscaler = true;
  expect(world.submit("first").submit("second").cycle().scaleUps).toEqual(["first", "second"]);
});
