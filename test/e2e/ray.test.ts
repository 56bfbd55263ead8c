import { GpuQueue, Pod, podSpec, RayCluster, RayJob, RayService, type Ref, Secret } from "@remuda/core/resources";
import { isPodFinished, podProblem } from "@remuda/core/workload";
import { afterEach, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { RaySteps, rayCluster, rayJob } from "../support/ray.ts";
import { get, small } from "../support/real-ray.ts";

const SHUTDOWN = { shutdownAfterJobFinishes: true };
/** It succeeds only if every quote, backtick and dollar sign reaches the head's shell as it is written here. */
const ENTRYPOINT = `echo a ; test "\`echo $RAY_NODE_TYPE_NAME\`" = headgroup && test '$(RAY_JOB_SUBMISSION_ID) $$' = "$WORDS" && echo "ran in the head"`;
const WORDS = { runtimeEnvYAML: "env_vars: {WORDS: '$(RAY_JOB_SUBMISSION_ID) $$'}" };

/** What both versions of the autoscaler log each time that they look at the cluster. */
const ROUND = "Listing pods for RayCluster";

describeOnRealNode("real Ray", () => {
  const cluster = useCluster({ nodes: { real: true, gpus: 2 }, services: ["watcher", "ray", "gpu"] });
  const steps = new RaySteps(cluster);
  const ended = async (ref: Ref) => (await cluster.until(RayJob, ref, ({ status }) => status?.endTime)).status!;

  afterEach(async ({ task }) => {
    if (task.result?.state === "fail") {
      for (const { metadata, status } of await cluster.list(RayJob)) console.log(metadata.name, status?.lifecycle);
      for (const { metadata } of await cluster.list(RayCluster))
        console.log(await cluster.warnings(metadata.namespace!));
      await cluster.printContainers();
    }
    for (const { metadata } of await cluster.list(RayService)) await cluster.kube.client(RayService).delete(metadata);
    for (const { metadata } of await cluster.list(RayJob)) await cluster.kube.client(RayJob).delete(metadata);
    for (const { metadata } of await cluster.list(RayCluster)) await cluster.kube.client(RayCluster).delete(metadata);
  });

  test("a cluster with a token refuses requests without it, runs jobs of two modes, and grows and shrinks with its load", async () => {
    const tiny = { requests: { cpu: "10m" } };
    const ref = await steps.ready(
      rayCluster()
        .head(small(0))
        .workers("cpu", 0, small(1, { maxReplicas: 1 }))
        .autoscaled({
          version: "v2",
          idleTimeoutSeconds: 1,
          resources: tiny,
          env: [{ name: "AUTOSCALER_UPDATE_INTERVAL_S", value: "1" }],
        })
        .with({ authOptions: { mode: "token" } }),
    );
    const { namespace } = ref;
    const port = await cluster.sandbox.node.forward((await steps.head(namespace)).status!.podIP!, 8265);
    const authorization = `Bearer ${atob((await cluster.get(Secret, ref))!.data!.auth_token!)}`;
    expect((await get(port, "/api/jobs/")).code).toBe(401);
    expect((await get(port, "/api/jobs/", { authorization: "Bearer guess" })).code).toBe(403);

    const load = `python -c "import os, ray; print('ran on', ray.get(ray.remote(lambda: os.environ['RAY_NODE_TYPE_NAME']).remote()))"`;
    const [http, submitted] = await Promise.all([
      steps.create(
        rayJob("http").mode("HTTPMode").on("cluster").runs(`${ENTRYPOINT} && ${load}`).with(WORDS),
        namespace,
      ),
      steps.create(rayJob("submitted").on("cluster").runs(ENTRYPOINT).with(WORDS), namespace),
    ]);
    const [first, second] = [await ended(http), await ended(submitted)];
    for (const status of [first, second])
      expect(status).toMatchObject({ jobDeploymentStatus: "Complete", jobStatus: "SUCCEEDED" });
    expect(second.raySession).toMatch(/^session_/);
    expect((await get(port, `/api/jobs/${first.jobId}/logs`, { authorization })).body).toContain("ran on cpu");
    const [submitter] = await cluster.pods(namespace, "job-name=submitted");
    expect((await cluster.sandbox.podLog(submitter!.metadata)).match(/^ran in the head$/gm)).toHaveLength(1);

    // A submitter that is retried after the head has restarted finds another session than it was made for.
    const { args = [], ...container } = podSpec.parse(submitter!.spec).containers[0]!;
    const late = args.map((arg) => arg.replace(second.raySession!, "session_earlier").replace(second.jobId!, "late"));
    await cluster.kube.client(Pod).create({
      metadata: { namespace, name: "late" },
      spec: { restartPolicy: "Never", containers: [{ ...container, args: late, volumeMounts: [] }] },
    });
    const refused = await cluster.until(Pod, { namespace, name: "late" }, isPodFinished);
    expect(podProblem(refused)?.message).toContain("is not submitted again");
    expect((await get(port, "/api/jobs/late", { authorization })).code).toBe(404);

    await expect.poll(() => steps.workers(namespace)).toEqual([]);
    expect((await cluster.get(RayCluster, ref))?.spec.workerGroupSpecs?.[0]?.replicas).toBe(0);
  });

  test.for(["v1", "v2"])(
    "autoscaler %s asks for no more workers while a full queue holds some back",
    async (version) => {
      const namespace = await cluster.namespace();
      const queue = (limit: number) =>
        cluster.kube
          .client(GpuQueue)
          .apply({ metadata: { name: namespace }, spec: { namespaces: [namespace], limit } });
      await queue(0);
      const env = [
        { name: "AUTOSCALER_UPDATE_INTERVAL_S", value: "1" },
        // Version 2 gives up on a worker that has no pod after four times this long, and asks again.
        { name: "RAY_AUTOSCALER_RECONCILE_REQUEST_STATUS_TIMEOUT_S", value: "2" },
      ];
      const resources = { requests: { cpu: "100m" }, limits: { "nvidia.com/gpu": 1 } };
      const builder = rayCluster()
        .head(small(0))
        .workers("gpu", 0, small(1, { maxReplicas: 10, container: { resources } }))
        .autoscaled({ version, resources: { requests: { cpu: "10m" } }, env });
      const ref = await steps.ready(builder, namespace);
      const load = `python -c "import ray; ray.get(ray.remote(num_gpus=1)(lambda: 0).remote())"`;
      const job = await steps.create(rayJob().mode("HTTPMode").on("cluster").runs(load), namespace);
      const replicas = async () => (await cluster.get(RayCluster, ref))?.spec.workerGroupSpecs?.[0]?.replicas;
      await expect.poll(replicas).toBe(1);

      const rounds = async () =>
        (await cluster.sandbox.podLog((await steps.head(namespace)).metadata, "autoscaler")).split(ROUND).length;
      const first = await rounds();
      await expect.poll(rounds, { interval: 1000 }).toBeGreaterThan(first + 30);
      expect([await replicas(), (await steps.workers(namespace)).map(({ spec }) => spec.nodeName)]).toEqual([
        1,
        [undefined],
      ]);

      await queue(1);
      expect(await ended(job)).toMatchObject({ jobStatus: "SUCCEEDED" });
    },
  );

  test("a job succeeds in SidecarMode, and a failing one is retried and then fails with Ray's message", async () => {
    const head = rayCluster().head(small(1));
    // Before 2.53, the probes are shell commands.
    const older = rayCluster()
      .head(small(1, { container: { readinessProbe: undefined } }))
      .with({ rayVersion: "2.52.0" });
    const [good, bad] = await Promise.all([
      steps.create(
        rayJob()
          .mode("SidecarMode")
          .cluster(head)
          .runs(ENTRYPOINT)
          .with({ ...SHUTDOWN, ...WORDS }),
      ),
      steps.create(
        rayJob()
          .cluster(older)
          .runs("echo out of luck; exit 7")
          .with({ ...SHUTDOWN, backoffLimit: 1 }),
      ),
    ]);
    expect(await ended(good)).toMatchObject({ jobDeploymentStatus: "Complete", jobStatus: "SUCCEEDED" });
    const failed = await ended(bad);
    expect(failed).toMatchObject({ jobDeploymentStatus: "Failed", reason: "AppFailed", failed: 2 });
    expect(failed.message).toMatch(/exit code 7.*out of luck/s);
  });
});
