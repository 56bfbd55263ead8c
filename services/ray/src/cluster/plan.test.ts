import { type Booking, unmanaged } from "@remuda/core/workload";
import { expect, test } from "vitest";
import { GROUP, NODE_TYPE, SUBMISSION_MODE } from "../names.ts";
import { NOW, pod, rayCluster, secondsAgo, settingsOf } from "../ray.fixture.ts";
import { desiredCluster } from "./desired.ts";
import { NO_NEW_HEAD, planPods } from "./plan.ts";
import { HASH_VERSION, HASHED_BY, SPEC_HASH } from "./spec-hash.ts";

const head = (annotations = {}, status = {}) => pod("head", { labels: { [NODE_TYPE]: "head" }, annotations }, status);
const worker = (more = {}) => pod("worker", { labels: { [NODE_TYPE]: "worker", [GROUP]: "cpu" }, ...more });
const OUTDATED = { [HASHED_BY]: HASH_VERSION, [SPEC_HASH]: "older" };
const EVICTED: Booking = { ...unmanaged([]), state: "evicted" };
const provisioned = {
  conditions: [
    { type: "RayClusterProvisioned", status: "True", reason: "", message: "", lastTransitionTime: secondsAgo(9) },
  ],
};

const sidecar = rayCluster()
  .labelled({ [SUBMISSION_MODE]: "SidecarMode" })
  .stored();
const once = rayCluster().annotated({ [NO_NEW_HEAD]: "true" });
const recreated = rayCluster()
  .workers("cpu", 1)
  .with({ upgradeStrategy: { type: "Recreate" } })
  .stored();

test.for<[string, typeof sidecar, ReturnType<typeof pod>[], string[], number, Booking?]>([
  ["a dead head with a submitter stays, for its log", sidecar, [head({}, { phase: "Failed" })], ["head"], 0],
  ["even that head goes when the gang is evicted", sidecar, [head()], [], 0, EVICTED],
  ["a cluster that wants one head gets its first", once.stored(), [], [], 1],
  ["and no second", once.stored(provisioned), [], [], 0],
  [
    "Recreate removes KubeRay's workers before the head that dates them",
    recreated,
    [head(OUTDATED), worker()],
    ["head"],
    0,
  ],
  ["and then that head", recreated, [head(OUTDATED), worker({ deletionTimestamp: secondsAgo(1) })], [], 0],
  ["and adds nothing while an old pod is left", recreated, [worker({ annotations: OUTDATED })], [], 0],
])("%s", ([, cluster, pods, kept, added, booking = unmanaged([])]) => {
  const seen = { cluster, pods, desired: desiredCluster(cluster, settingsOf()) };
  const groups = [...planPods(seen, booking, settingsOf(), NOW).values()];
  expect(groups.flatMap(({ keep }) => keep.map(({ metadata }) => metadata.name))).toEqual(kept);
  expect(groups.flatMap(({ add }) => add)).toHaveLength(added);
});
