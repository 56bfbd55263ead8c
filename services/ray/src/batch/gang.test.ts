import { expect, test } from "vitest";
import { desiredCluster } from "../cluster/desired.ts";
import { rayCluster, settingsOf } from "../ray.fixture.ts";
import { SUBMITTER_NEEDS } from "./gang.ts";

const GANG = { "ray.io/gang-scheduling-enabled": "true" };
const sized = (cpu: number) => ({ container: { resources: { limits: { cpu, memory: "1Gi" } } } });
const builder = () =>
  rayCluster()
    .head(sized(1))
    .workers("cpu", 3, { ...sized(2), minReplicas: 1, numOfHosts: 2 })
    .workers("spare", 0, { gpus: 1 })
    .annotated({ [SUBMITTER_NEEDS]: '{"requests": {"cpu": 500}}' });
const under = (RAY_BATCH_SCHEDULER: string, cluster: ReturnType<typeof builder>) =>
  desiredCluster(cluster.stored(), settingsOf({ RAY_BATCH_SCHEDULER }));

test("Volcano's PodGroup holds the submitter's room and does not wait for its pod", () => {
  const labels = {
    "volcano.sh/queue-name": "team",
    "volcano.sh/network-topology-mode": "hard",
    "volcano.sh/network-topology-highest-tier-allowed": "2",
  };
  const { gang, workers } = under("volcano", builder().labelled(labels));
  expect(gang?.podGroup?.manifest?.spec).toEqual({
    minMember: 7,
    minResources: { cpu: "13500m", memory: "7Gi" },
    queue: "team",
    networkTopology: { mode: "hard", highestTierAllowed: 2 },
  });
  expect(workers[0]?.final).toMatchObject({
    metadata: { annotations: { "scheduling.k8s.io/group-name": "ray-cluster-pg", "volcano.sh/task-spec": "cpu" } },
    spec: { schedulerName: "volcano" },
  });
});

test("a tier that is no number is refused by name", () => {
  const labels = {
    "volcano.sh/network-topology-mode": "hard",
    "volcano.sh/network-topology-highest-tier-allowed": "top",
  };
  expect(() => under("volcano", builder().labelled(labels))).toThrow(
    "metadata.labels[volcano.sh/network-topology-highest",
  );
});

test("scheduler-plugins gets a PodGroup only if asked, of the minimum under the autoscaler", () => {
  expect(under("scheduler-plugins", builder()).gang?.podGroup?.manifest).toBeUndefined();
  const { gang, head } = under("scheduler-plugins", builder().labelled(GANG).autoscaled());
  expect(gang?.podGroup?.manifest?.spec).toEqual({ minMember: 3, minResources: { cpu: "5500m", memory: "3584Mi" } });
  expect(head.final.metadata?.labels?.["scheduling.x-k8s.io/pod-group"]).toBe("cluster");
});

test("YuniKorn is told of each group that has a minimum", () => {
  const { workers } = under("yunikorn", builder().labelled({ ...GANG, "yunikorn.apache.org/app-id": "app" }));
  const [cpu, spare] = workers.map(({ final }) => final.metadata);
  expect(cpu?.labels?.applicationId).toBe("app");
  expect(JSON.parse(cpu?.annotations?.["yunikorn.apache.org/task-groups"] ?? "")).toEqual([
    { name: "headgroup", minMember: 1, minResource: { cpu: "1", memory: "1Gi" } },
    { name: "cpu", minMember: 2, minResource: { cpu: "2", memory: "1Gi" } },
    { name: "submittergroup", minMember: 1, minResource: { cpu: "500m" } },
  ]);
  expect([cpu, spare].map((each) => each?.annotations?.["yunikorn.apache.org/task-group-name"])).toEqual([
    "cpu",
    undefined,
  ]);
});

test("KAI gets the pods and their queue, and not the submitter", () => {
  const { head, gang } = under("kai-scheduler", builder().labelled({ "kai.scheduler/queue": "team" }));
  expect(head.final).toMatchObject({
    metadata: { labels: { "kai.scheduler/queue": "team" } },
    spec: { schedulerName: "kai-scheduler" },
  });
  expect(gang?.join("submittergroup", head.withoutGang).spec.schedulerName).toBeUndefined();
});
