import { Pod, podSpec, RayCluster, RayJob, RayService, type Ref, Secret } from "@remuda/core/resources";
import { isPodFinished, podProblem } from "@remuda/core/workload";
import { afterEach, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { RaySteps, rayCluster, rayJob } from "../support/ray.ts";
import { get, small } from "../support/real-ray.ts";

const SHUTDOWN = { shutdownAfterJobFinishes: true };
/** It succeeds only if every quote, backtick and dollar sign reaches the head's shell as it is written here. */
const ENTRYPOINT = `echo a ; test "\`echo $RAY_NODE_TYPE_NAME\`" = headgroup && test '$(RAY_JOB_SUBMISSION_ID) $$' = "$WORDS" && echo "ran in the head"`;
const WORDS = { runtimeEnvYAML: "env_vars: {WORDS: '$(RAY_JOB_SUBMISSION_ID) $$'}" };

describeOnRealNode("real Ray", () => {
  const cluster = useCluster({ nodes: { real: true }, services: ["watcher", "ray"] });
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
