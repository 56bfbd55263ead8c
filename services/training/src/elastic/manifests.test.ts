import { podSpec } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { aiJob, replicas } from "../../../../test/support/elastic.ts";
import { peerEnvironment } from "./environment.ts";
import { stored } from "./job.fixture.ts";
import { podManifest } from "./manifests.ts";
import { readSpec } from "./spec.ts";

const ports = [
  { name: "aitj-a", containerPort: 1 },
  { name: "aitj-b", containerPort: 2 },
  { name: "metrics", containerPort: 3 },
];
const env = [
  { name: "MASTER", value: "$(PS_HOSTS) 模型" },
  { name: "TRAININGJOB_NAME", value: "mine" },
];
const trainer = replicas(2)
  .container({ ports, env })
  .pod({ restartPolicy: "Always", schedulerName: "own", initContainers: [{ name: "wait" }] });
const job = stored(
  aiJob("mnist")
    .role("PS")
    .role("Gpu-Trainer", trainer)
    .with({ schedulerName: "volcano", priority: "high" })
    .meta({ labels: { team: "vision", PodRole: "mine" } }),
  { RestartCount: { "Gpu-Trainer": 3 } },
);
const { roles } = readSpec(job);
const pod = podManifest(
  job,
  roles[1]!,
  1,
  roles[1]!.template,
  peerEnvironment(job, roles, (role) => role.replicas),
);
const spec = podSpec.parse(pod.spec);

test("a pod has the original operator's name, labels and overrides", () => {
  expect(pod.metadata.name).toBe("mnist-gpu-trainer-1");
  expect(pod.metadata.labels).toEqual({
    GroupName: "elasticdeeplearning.ai",
    TrainingJobName: "mnist",
    TrainingJobReplicaName: "gpu-trainer",
    TrainingJobReplicaIndex: "1",
    JobName: "mnist",
    PodRole: "gpu-trainer",
    RestartCount: "3",
    priority: "high",
    team: "vision",
  });
  expect(spec).toMatchObject({ restartPolicy: "Never", schedulerName: "volcano" });
});

test("every container is told of every peer, ahead of its own variables", () => {
  const trainers = (prefix: string) => [
    `${prefix}_INSTANCES=mnist-gpu-trainer-0.team,mnist-gpu-trainer-1.team`,
    `${prefix}_INSTANCES_NUM=2`,
    `${prefix}_PORTS=1,2`,
    `${prefix}_PORTS_NUM=2`,
    `${prefix}_HOSTS=mnist-gpu-trainer-0.team:1,mnist-gpu-trainer-0.team:2,mnist-gpu-trainer-1.team:1,mnist-gpu-trainer-1.team:2`,
    `${prefix}_HOSTS_NUM=4`,
  ];
  const shared = [
    "PS_INSTANCES=mnist-ps-0.team",
    "PS_INSTANCES_NUM=1",
    "PS_PORTS=2222",
    "PS_PORTS_NUM=1",
    "PS_HOSTS=mnist-ps-0.team:2222",
    "PS_HOSTS_NUM=1",
    ...trainers("GPU-TRAINER"),
    ...trainers("GPU_TRAINER"),
    "TRAININGJOB_NAME=mnist",
    "TRAININGJOB_NAMESPACE=team",
    "TRAININGJOB_SERVICE=mnist-gpu-trainer-1.team",
    "TRAININGJOB_REPLICA_NAME=gpu-trainer",
    "TRAININGJOB_REPLICA_INDEX=1",
    "TRAININGJOB_REPLICA_RESTARTCOUNT=3",
  ];
  const [init, main] = [spec.initContainers![0]!, spec.containers[0]!].map((container) =>
    container.env?.map(({ name, value }) => `${name}=${value}`),
  );
  expect(init).toEqual(shared);
  expect(main).toEqual([...shared, "TRAININGJOB_PORTS=1,2", "MASTER=$(PS_HOSTS) 模型", "REMUDA_ATTEMPT=1"]);
});
