import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { Bus, history } from "@remuda/core/events";
import {
  AITrainingJob,
  CustomResourceDefinition,
  customKinds,
  lifecycleOf,
  Pod,
  RayCluster,
  RayJob,
  Secret,
  TrainJob,
} from "@remuda/core/resources";
import { addProgram, findProgram, IMAGES, projectFile, readManifests, SERVICES } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { aiJob, replicas } from "../support/elastic.ts";
import { CHART, helm } from "../support/helm.ts";
import { trainJob } from "../support/training.ts";

const SYSTEM = "control";
const namespace = "default";
const small = { requests: { cpu: "10m" } };
const VALUES = {
  gpuWebhook: true,
  image: { pullPolicy: "Never" },
  nats: { image: "nats:test", replicas: 3, resources: small, storage: { className: "" } },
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
    rayStartParams: {num-cpus: "0", object-store-memory: "100000000"}
    template: {spec: {containers: [{name: ray, image: "${IMAGES.ray}", resources: {limits: {cpu: 2}, requests: {cpu: 300m}}}]}}
  workerGroupSpecs:
    - groupName: w
      replicas: 0
      maxReplicas: 1
      rayStartParams: {num-cpus: "1", object-store-memory: "100000000"}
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

describeOnRealNode("the Helm chart", () => {
  // Helm installs the CRDs.
  const cluster = useCluster({ nodes: { real: true, gpus: 4 }, crds: [] });
  const release = (args: string[], values?: object) =>
    helm([...args, "--namespace", SYSTEM, "--wait", "--timeout=3m"], values, cluster.sandbox.plane.kubeconfig);
  const phase = (wanted: string) => (object: unknown) => lifecycleOf(object)?.phase === wanted;
  const passwords = async () =>
    (await cluster.list(Secret, SYSTEM, "app.kubernetes.io/name=remuda")).map(({ data }) => data);

  async function complaints() {
    const logs = await Promise.all(
      (await cluster.pods(SYSTEM)).map(({ metadata }) => cluster.sandbox.podLog(metadata).catch(() => "")),
    );
    expect(logs.filter((log) => log.includes("reconciling"))).toHaveLength(SERVICES.length);
    return logs.flatMap((log) => log.split("\n")).filter((line) => /forbidden|violation|crashed/i.test(line));
  }

  beforeAll(async () => {
    const { sandbox } = cluster;
    // As deploy/Dockerfile lays them out, on this machine's Node.
    for (const service of SERVICES) {
      await sandbox.node.loadImage({
        names: [`remuda/${service}:0.1.0`],
        entrypoint: ["node", "/app/main.mjs"],
        async fill(root) {
          await addProgram(root, process.execPath, "/usr/local/bin/node");
          mkdirSync(join(root, "app"));
          copyFileSync(projectFile("services", service, "dist/main.js"), join(root, "app/main.mjs"));
        },
      });
    }
    const nats = await findProgram("nats-server");
    await sandbox.node.loadImage({
      names: [VALUES.nats.image],
      async fill(root) {
        await addProgram(root, nats, "/usr/local/bin/nats-server");
      },
    });

    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await sandbox.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: SYSTEM, labels } });
    for (const name of ["a", "b", "c"]) {
      mkdirSync(sandbox.workspace.path("volumes", name), { recursive: true });
      await sandbox.apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: ${name}}
spec:
  capacity: {storage: 4Gi}
  accessModes: [ReadWriteOnce]
  local: {path: ${sandbox.workspace.path("volumes", name)}}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}`);
    }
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
    const container = {
      name: "main",
      image: IMAGES.busybox,
      command: ["true"],
      resources: { limits: { "nvidia.com/gpu": 1 } },
    };
    const lone = await cluster.kube
      .client(Pod)
      .create({ metadata: { namespace, name: "lone" }, spec: { restartPolicy: "Never", containers: [container] } });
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
    const pods = async () =>
      (await cluster.pods(namespace, "jobset.sigs.k8s.io/jobset-name=long")).map(({ metadata }) => metadata.uid);
    await cluster.sandbox.apply(
      trainJob(ref.name)
        .nodes(2)
        .gpus(1)
        .trainer({ command: ["sleep", "9999"] })
        .build(),
    );
    await cluster.until(TrainJob, ref, phase("Running"));
    const before = [await pods(), await passwords()];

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
    expect([await pods(), await passwords()]).toEqual(before);
    expect(await complaints()).toEqual([]);

    const [server] = await cluster.pods(SYSTEM, "app.kubernetes.io/component=nats");
    const url = `nats://127.0.0.1:${await cluster.sandbox.node.forward(server!.status!.podIP!, 4222)}`;
    await expect(Bus.connect({ url })).rejects.toThrow(/Authorization Violation/);
    const { data } = await cluster.until(Secret, { namespace: SYSTEM, name: "remuda-nats-integration" });
    const bus = await Bus.connect({ url, user: "integration", password: atob(data!.integration!) });
    const types = [];
    for await (const { data } of history(bus, { kind: "TrainJob", ...ref })) types.push(data.type);
    await bus.close();
    expect(types).toEqual(["created", "queued", "admitted", "running"]);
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
