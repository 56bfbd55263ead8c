import type { Pod } from "@remuda/core/resources";
import { unmanaged } from "@remuda/core/workload";
import { expect, test } from "vitest";
import { GROUP, NODE_TYPE, REPLICA_INDEX, REPLICA_NAME } from "../names.ts";
import { NOW, pod, rayCluster, secondsAgo, settingsOf } from "../ray.fixture.ts";
import { desiredCluster } from "./desired.ts";
import { GROUP_HASH } from "./group-hash.ts";
import { planPods } from "./plan.ts";
import { podSetsOf } from "./pod-sets.ts";
import { HASH_VERSION, HASHED_BY, SPEC_HASH } from "./spec-hash.ts";

/**
 * The indexes of the replicas that are deleted now. One letter is a replica: `o`ld or `n`ew, in upper case if it is
 * ready; `K` is from KubeRay, `x` is being deleted, and `-` is absent.
 */
function deleted(replicas: string, { maxUnavailable = undefined as unknown, hosts = 1, headIsOld = true } = {}) {
  const upgradeStrategy = { rollingUpdate: { maxUnavailable } };
  const cluster = rayCluster()
    .workers("cpu", replicas.length, { numOfHosts: hosts })
    .with({ upgradeStrategy })
    .stored();
  const desired = desiredCluster(cluster, settingsOf());
  const stamp = { [HASHED_BY]: HASH_VERSION, [SPEC_HASH]: headIsOld ? "old" : desired.hash };
  const head = pod("head", { labels: { [NODE_TYPE]: "head" }, annotations: stamp });
  const workers = replicas.split("").flatMap((letter, index): Pod[] => {
    const labels = { [NODE_TYPE]: "worker", [GROUP]: "cpu", [REPLICA_INDEX]: `${index}`, [REPLICA_NAME]: `${index}` };
    const annotations =
      letter === "K" ? undefined : { [GROUP_HASH]: /n/i.test(letter) ? desired.workers[0]!.hash : "old" };
    const metadata = { labels, annotations, deletionTimestamp: letter === "x" ? secondsAgo(1) : undefined };
    const member = (_: unknown, host: number) =>
      pod(`${index}.${host}`, metadata, /[on]/.test(letter) ? { conditions: [] } : {});
    return letter === "-" ? [] : Array.from({ length: hosts }, member);
  });
  const state = { cluster, desired, pods: [head, ...workers] };
  const plans = planPods(state, unmanaged(podSetsOf(state, settingsOf())), settingsOf(), NOW);
  const kept = new Set([...plans.values()].flatMap(({ keep }) => keep));
  return state.pods
    .filter((each) => !kept.has(each) && !each.metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name);
}

test.for([
  ["replaces one at a time, and never the head", deleted("OOO"), ["2.0"]],
  ["waits for the one that is leaving", deleted("OOx"), []],
  ["waits for its successor to exist", deleted("OO-"), []],
  ["stops at a new worker that is not ready", deleted("OOn"), []],
  ["goes on once that is ready", deleted("OON"), ["1.0"]],
  ["replaces those that are not ready anyway", deleted("oOo"), ["0.0", "2.0"]],
  ["takes a number", deleted("OOOn", { maxUnavailable: 3 }), ["1.0", "2.0"]],
  ["rounds a percentage down", deleted("OOOOO", { maxUnavailable: "50%" }), ["3.0", "4.0"]],
  ["but not to nothing", deleted("OO", { maxUnavailable: "10%" }), ["1.0"]],
  ["takes all hosts of a replica", deleted("OO", { hosts: 2 }), ["1.0", "1.1"]],
  ["leaves KubeRay's workers while the spec is unchanged", deleted("KK", { headIsOld: false }), []],
  ["and replaces them after an edit", deleted("KK"), ["1.0"]],
] as const)("a rolling update %s", ([, found, expected]) => {
  expect(found).toEqual(expected);
});
