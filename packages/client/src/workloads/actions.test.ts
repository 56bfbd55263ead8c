import type { Kube } from "@remuda/core/kube";
import { type KubeObject, SWEEP, SWEEP_MAX_RUNNING, SWEEP_WAITING, TrainJob } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { cancel, resume, suspend } from "./actions.ts";
import { targetOf } from "./target.ts";

type State = "running" | "waiting" | "suspended";

function job(state: State, index: number) {
  const annotations = { [SWEEP_MAX_RUNNING]: "2", ...(state === "waiting" && { [SWEEP_WAITING]: "true" }) };
  return {
    apiVersion: TrainJob.apiVersion,
    kind: TrainJob.kind,
    metadata: { name: String(index), namespace: "a", labels: { [SWEEP]: "rates" }, annotations },
    spec: { suspend: state !== "running" },
  } as unknown as KubeObject;
}

/** The jobs that each round trip wrote to. The API server is a stand-in, which answers all that is in flight at once. */
async function roundsOf(action: typeof cancel, states: State[]) {
  const rounds: string[][] = [];
  let answer: Promise<void> | undefined;
  function write({ name }: KubeObject["metadata"]) {
    if (!answer) rounds.push([]);
    rounds.at(-1)?.push(name);
    answer ??= new Promise((resolve) => setImmediate(resolve)).then(() => (answer = undefined));
    return answer;
  }
  const kube = { client: () => ({ patch: write, delete: write }) } as unknown as Kube;
  expect(await action(kube, targetOf("a", states.map(job), "rates"))).toBe(states.length);
  return rounds.map((names) => names.join());
}

test("the first jobs of a resumed sweep wait their turn before any later one does", async () => {
  expect(await roundsOf(resume, ["suspended", "suspended", "suspended", "suspended"])).toEqual(["0,1", "2,3"]);
});

test.for([suspend, cancel])("no job of a sweep is stopped while another could take its place: %o", async (action) => {
  expect(await roundsOf(action, ["running", "waiting", "waiting", "running"])).toEqual(["1,2", "0,3"]);
});
