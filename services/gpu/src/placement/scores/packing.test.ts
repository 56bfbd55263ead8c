import { expect, test } from "vitest";
import { World } from "../../world.fixture.ts";

const share = (percent: number) => ({ gpus: { "nvidia.com/gpumem-percentage": percent } });
const cardOf = (w: World, name: string) => w.status(name)?.members?.[0]?.cards?.[0];

test("small pods fill one node and leave the next whole", () => {
  const w = new World().queue("q").node("a", 8).node("b", 8);
  for (let i = 0; i < 8; i++) w.run(`s${i}`);
  expect(w.submit("large", { gpus: 8 }).cycle().admitted).toEqual(["large"]);
});

test("a share goes where it leaves a gap that the shares seen so far can use", () => {
  const w = new World().queue("q").node("n", 2, { hami: true });
  w.run("x", share(55)).run("y", share(60));
  for (let i = 0; i < 20; i++) w.submit(`seen${i}`, share(40)).finish(`seen${i}`);
  // Best fit would take the gap of 40 and leave 35, which no share of 40 fits.
  expect(cardOf(w.run("tiny", share(5)), "tiny")).toBe(cardOf(w, "x"));
});

test("a pod that needs much CPU goes where that strands no card", () => {
  const w = new World().queue("q").node("lean", 2, { cpu: 16 }).node("rich", 4, { cpu: 96 });
  for (let i = 0; i < 20; i++) w.submit(`seen${i}`, { cpu: 8 }).finish(`seen${i}`);
  expect(w.run("hungry", { cpu: 16 }).nodesOf("hungry")).toEqual(["rich"]);
});

test("a pod that takes any model leaves the scarce one to those that ask for it", () => {
  const w = new World().queue("q").node("scarce", 1, { model: "H100" }).node("common", 4);
  w.submit("choosy", { annotations: { "nvidia.com/use-gputype": "H100" } }).finish("choosy");
  expect(w.run("easy").nodesOf("easy")).toEqual(["common"]);
});

test("a pod with no GPU goes to a node with none", () => {
  const w = new World().queue("q").node("gpu", 2).node("cpu", 0);
  expect(w.run("ray", [{ name: "head", gpus: 0 }, {}]).nodesOf("ray")).toEqual(["gpu", "cpu"]);
});
