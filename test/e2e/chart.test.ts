import { Bus, history } from "@remuda/core/events";
import {
  AITrainingJob,
  CustomResourceDefinition,
  customKinds,
  lifecycleOf,
  Pod,
  RayCluster,
  RayJob,
  type Ref,
  Secret,
  TrainJob,
} from "@remuda/core/resources";
import { IMAGES, projectFile, readManifests, SERVICES } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { loadOneImage, loadServiceImages, NATS_IMAGE, natsAccess, prepareForChart, SYSTEM } from "../support/chart.ts";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { launch } from "../support/command.ts";
import { aiJob, replicas } from "../support/elastic.ts";
import { CHART, helm } from "../support/helm.ts";
import { REMUDA } from "../support/member.ts";
import { trainJob } from "../support/training.ts";

const namespace = "default";
const small = { requests: { cpu: "10m" } };
const VALUES = {
  gpuWebhook: true,
  image: { pullPolicy: "Never" },
  nats: { image: NATS_IMAGE, replicas: 3, tls: { enabled: true }, resources: small, storage: { className: "" } },
  defaults: { resources: small },
};

const RAY = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: scaling}
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    resources: {requests: {cpu: 10m}}
    env: [{name: AUTOSCALER_UPDATE_INTERVAL_S, value: "1"}]
  headGroupSpec:
    rayStartParams: {num-cpus: "0", object-store-memory: "100000000", dashboard-agent-grpc-port: "8266", runtime-env-agent-port: "8267"}
    template: {spec: {containers: [{name: ray, image: "${IMAGES.ray}", resources: {limits: {cpu: 2}, requests: {cpu: 300m}}}]}}
  workerGroupSpecs:
    - groupName: w
      replicas: 0
      maxReplicas: 1
      rayStartParams: {num-cpus: "1", object-store-memory: "100000000", dashboard-agent-grpc-port: "8266", runtime-env-agent-port: "8267"}
      template: {spec: {containers: [{name: ray, image: "${IMAGES.ray}", resources: {limits: {cpu: 2}, requests: {cpu: 300m}}}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: needs-a-worker}
spec:
  submissionMode: HTTPMode
  clusterSelector: {ray.io/cluster: scaling}
  entrypoint: "python -c 'import ray; ray.get(ray.remote(lambda: 1).remote())'"
`;

function gpuPod(name: string) {
  const container = {
    name: "main",
    image: IMAGES.busybox,
    command: ["true"],
    resources: { limits: { "nvidia.com/gpu": 1 } },
  };
  return { metadata: { namespace, name }, spec: { restartPolicy: "Never", containers: [container] } };
}

describeOnRealNode("the Helm chart", () => {
  // Helm installs the CRDs.
  const cluster = useCluster({ nodes: { real: true, gpus: 4 }, crds: [] });
  const release = (args: string[], values?: object) =>
    helm([...args, "--namespace", SYSTEM, "--wait", "--timeout=8m"], values, cluster.sandbox.plane.kubeconfig);
  const phase = (wanted: string) => (object: unknown) => lifecycleOf(object)?.phase === wanted;
  const passwords = async () =>
    (await cluster.list(Secret, SYSTEM, "app.kubernetes.io/name=remuda")).map(({ data }) => data);

  const longPods = async () =>
    (await cluster.pods(namespace, "jobset.sigs.k8s.io/jobset-name=long")).map(({ metadata }) => metadata.uid);

  async function eventTypes(ref: Ref) {
    const bus = await Bus.connect(await natsAccess(cluster));
    const types = [];
    for await (const { data } of history(bus, { kind: "TrainJob", ...ref })) types.push(data.type);
    await bus.close();
    return types;
  }

  async function complaints() {
    const logs = await Promise.all(
      (await cluster.pods(SYSTEM)).map(({ metadata }) => cluster.sandbox.podLog(metadata).catch(() => "")),
    );
    const leaders = logs.flatMap((log) => [...new Set(log.match(/"service":"\w+"(?=.*"reconciling")/g))]);
    expect(leaders).toHaveLength(SERVICES.length);
    return logs.flatMap((log) => log.split("\n")).filter((line) => /forbidden|violation|crashed/i.test(line));
  }

  beforeAll(async () => {
    const { sandbox } = cluster;
    await loadServiceImages(sandbox, projectFile(), "0.1.0");
    await loadOneImage(sandbox, "remuda/remuda:0.1.0");
    await prepareForChart(sandbox, 3);
    await release(["install", "remuda", CHART], VALUES);
    await sandbox.apply(readManifests(projectFile("deploy/runtimes")));
  });

  test("its pods run every kind of workload, each under its own role", async () => {
    const gang = trainJob("gang")
      .nodes(2)
      .gpus(2)
      .trainer({ command: ["true"] });
    const elastic = aiJob("elastic").role(
      "worker",
      replicas(2).container({ image: IMAGES.busybox, command: ["true"] }),
    );
    await cluster.sandbox.apply(
      "{apiVersion: remuda.dev/v1alpha1, kind: GpuQueue, metadata: {name: all}, spec: {namespaces: ['*']}}",
    );
    await cluster.sandbox.apply(RAY);
    await cluster.sandbox.apply([gang.build(), elastic.build()]);

    const { status } = await cluster.until(TrainJob, { namespace, name: "gang" }, phase("Succeeded"));
    expect(status?.lifecycle?.counts?.admitted).toBe(1);
    await cluster.until(AITrainingJob, { namespace, name: "elastic" }, phase("Succeeded"));
    const lone = await cluster.kube.client(Pod).create(gpuPod("lone"));
    expect(lone.spec.schedulingGates).toHaveLength(1);
    await cluster.until(Pod, lone.metadata, (pod) => pod.status?.phase === "Succeeded");
    await cluster.until(RayJob, { namespace, name: "needs-a-worker" }, phase("Succeeded"));
    const scaled = await cluster.until(RayCluster, { namespace, name: "scaling" });
    expect(scaled.spec.workerGroupSpecs?.[0]?.replicas).toBe(1);
    await cluster.kube.client(RayCluster).delete(scaled.metadata);
    expect(await complaints()).toEqual([]);
  });

  test("an upgrade leaves a running job's pods, the passwords and the history as they were", async () => {
    const ref = { namespace, name: "long" };
    await cluster.sandbox.apply(
      trainJob(ref.name)
        .nodes(2)
        .gpus(1)
        .trainer({ command: ["sleep", "9999"] })
        .build(),
    );
    await cluster.until(TrainJob, ref, phase("Running"));
    const before = [await longPods(), await passwords()];

    await release(["upgrade", "remuda", CHART], {
      ...VALUES,
      namespaces: [namespace],
      services: { training: { replicas: 2 } },
    });
    await cluster.sandbox.apply(
      trainJob("after")
        .gpus(1)
        .trainer({ command: ["true"] })
        .build(),
    );
    await cluster.until(TrainJob, { namespace, name: "after" }, phase("Succeeded"));
    expect([await longPods(), await passwords()]).toEqual(before);
    expect(await complaints()).toEqual([]);

    const access = await natsAccess(cluster);
    await expect(Bus.connect({ ...access, user: undefined, password: undefined })).rejects.toThrow(
      /Authorization Violation/,
    );
    await expect(Bus.connect({ ...access, caFile: undefined })).rejects.toThrow(/certificate/);
    expect(await eventTypes(ref)).toEqual(["created", "queued", "admitted", "running"]);
  });

  test.for([
    ["a single process", { singleProcess: true }, 1],
    [
      "separate pods of the one image",
      { image: { repository: "remuda/remuda", pullPolicy: "Never" } },
      SERVICES.length,
    ],
  ] as const)("it moves to %s with work running", async ([, values, count]) => {
    const before = await longPods();
    await release(["upgrade", "remuda", CHART], { ...VALUES, ...values });
    await expect.poll(() => cluster.pods(SYSTEM, "remuda.dev/nats-client")).toHaveLength(count);
    const pod = await cluster.kube.client(Pod).create(gpuPod(`after-${count}`));
    expect(pod.spec.schedulingGates).toHaveLength(1);
    await cluster.until(Pod, pod.metadata, ({ status }) => status?.phase === "Succeeded");

    expect(await longPods()).toEqual(before);
    expect(await eventTypes({ namespace, name: "long" })).toEqual(["created", "queued", "admitted", "running"]);
    await expect.poll(complaints).toEqual([]);
    const doctor = () => launch([...REMUDA, "doctor"], { KUBECONFIG: cluster.sandbox.plane.kubeconfig }).ended;
    await expect.poll(doctor).toMatchObject({ code: 0, stdout: expect.stringMatching(`Pods +ok +all ${count + 3} `) });
  });

  test("uninstalling deletes no CRD and no workload", async () => {
    await release(["uninstall", "remuda"]);
    await expect.poll(() => cluster.pods(SYSTEM)).toEqual([]);
    expect(await cluster.list(CustomResourceDefinition)).toHaveLength(customKinds.length);
    const pods = await cluster.pods(namespace, "jobset.sigs.k8s.io/jobset-name=long");
    expect(pods.map(({ status, metadata }) => [status?.phase, metadata.deletionTimestamp])).toEqual([
      ["Running", undefined],
      ["Running", undefined],
    ]);
  });
});
