import { expect, test } from "vitest";
import { UNGATED_AT } from "../ledger/pods.ts";
import { World } from "../world.fixture.ts";
import { ungating } from "./ungate.ts";

const named = (operator: string, node: string) => ({ key: "metadata.name", operator, values: [node] });

test.for([
  ["a placed pod is pinned", { node: "n", gpus: 1 }, [named("In", "n")]],
  ["an unplaced GPU pod is kept off HAMi's nodes", { gpus: 1 }, [named("NotIn", "h1"), named("NotIn", "h2")]],
  ["an unplaced pod with no GPU may go anywhere", {}, undefined],
] as const)("%s", ([, booked, matchFields]) => {
  const [pod] = new World().queue("q").node("n", 1).run("g").obey("g").pods;
  const member = { id: "m", group: "w", shape: "s", ...booked };
  const required = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } };
  expect(ungating(pod!, member, { now: new Date(0), hamiNodes: ["h1", "h2"] })).toMatchObject({
    metadata: { annotations: { [UNGATED_AT]: "1970-01-01T00:00:00Z" } },
    spec: { schedulingGates: null, affinity: matchFields && { nodeAffinity: required } },
  });
});

test("a pod is labelled with its cards, unless it claims them through DRA", () => {
  const [pod] = new World().queue("q").node("n", 1).run("g").obey("g").pods;
  const labelsOf = (limits: Record<string, string>) => {
    const spec = { ...pod!.spec, containers: [{ name: "main", resources: { limits } }] };
    const member = { id: "m", group: "w", shape: "s", node: "n", cards: ["card"] };
    return ungating({ ...pod!, spec }, member, { now: new Date(0) });
  };
  expect(labelsOf({ "nvidia.com/gpu": "1" })).toMatchObject({
    metadata: { labels: { "gpustack.llmos.ai/card": "true" } },
  });
  expect(labelsOf({})).toMatchObject({ metadata: { labels: undefined } });
});
