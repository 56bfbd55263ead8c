import { Job, Pod, RayCluster, RayJob, type Ref, Secret, Service } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { namesOf, type RayJobBuilder, RaySteps, rayCluster, rayJob, StandInRay } from "../../support/ray.ts";

const cluster = useCluster({
  services: ["watcher", "ray"],
  settings: { RAY_JOB_STATUS_TIMEOUT: "8s", RAY_SUBMITTER_TIMEOUT: "6s" },
});
const steps = new RaySteps(cluster);
let ray: StandInRay;
beforeAll(() => {
  ray = new StandInRay(cluster.sandbox);
});

const reaches = async (ref: Ref, state: string) =>
  (await cluster.until(RayJob, ref, ({ status }) => status?.jobDeploymentStatus === state)).status!;
const says = async (ref: Ref, words: string) =>
  (await cluster.until(RayJob, ref, ({ status }) => status?.message?.includes(words))).status!;
const noCluster = (namespace: string) =>
  waitFor("its cluster to go", async () => (await cluster.list(RayCluster, namespace)).length === 0);
const SHUTDOWN = { shutdownAfterJobFinishes: true };

async function running(builder: RayJobBuilder, namespace?: string) {
  const ref = await steps.create(builder, namespace);
  const { status } = await cluster.until(RayJob, ref, (job) => job.status?.jobStatus === "RUNNING");
  return { ref, namespace: ref.namespace, status: status!, place: ray.in(ref.namespace) };
}

describe.concurrent("a job", () => {
  test.for(["K8sJobMode", "HTTPMode", "SidecarMode"] as const)(
    "%s hands Ray the whole entrypoint, once",
    async (mode, { expect }) => {
      const entrypoint = "echo a ; python x.py `id` \"$(HOME)\" '$$' 日本語\n";
      const extras = {
        runtimeEnvYAML: "env_vars:\r\n  A: 'b'\r\n",
        entrypointNumCpus: 0.5,
        entrypointResources: '{"TPU": 4}',
      };
      const { ref, namespace, status, place } = await running(
        rayJob()
          .mode(mode)
          .runs(entrypoint)
          .with({ ...SHUTDOWN, ...extras }),
      );
      expect(status.dashboardURL).toBe(`${status.rayClusterName}-head-svc.${namespace}.svc.cluster.local:8265`);
      expect(namesOf(await cluster.list(Service, namespace))).toContain("job-head-svc");
      place.finish("SUCCEEDED");
      expect(await reaches(ref, "Complete")).toMatchObject({ succeeded: 1, failed: 0, observedGeneration: 1 });
      expect(place.jobs.map(({ submission }) => submission)).toEqual([
        {
          entrypoint,
          submission_id: status.jobId,
          runtime_env: { env_vars: { A: "b" } },
          entrypoint_num_cpus: 0.5,
          entrypoint_resources: { TPU: 4 },
        },
      ]);
      await noCluster(namespace);
      expect(await cluster.list(Job, namespace)).toHaveLength(mode === "K8sJobMode" ? 1 : 0);
      await expect
        .poll(() => cluster.eventTypes({ ...ref, kind: "RayJob" }))
        .toEqual(["created", "running", "succeeded"]);
    },
  );

  test("in InteractiveMode waits for its id", async () => {
    const ref = await steps.create(rayJob().mode("InteractiveMode"));
    expect((await reaches(ref, "Waiting")).jobId).toBeUndefined();
    ray.submit(await steps.head(ref.namespace), { submission_id: "mine 1", entrypoint: "exit 0" });
    await steps.edit(RayJob, ref, { jobId: "mine 1" });
    expect((await reaches(ref, "Complete")).jobStatus).toBe("SUCCEEDED");
  });

  test.for(["K8sJobMode", "SidecarMode"] as const)(
    "that fails in %s is retried on a new cluster, and then has Ray's message",
    async (mode, { expect }) => {
      const ref = await steps.create(rayJob().mode(mode).runs("exit 3").with({ backoffLimit: 1 }));
      expect(await reaches(ref, "Failed")).toMatchObject({ failed: 2, reason: "AppFailed", message: "exit code 3" });
      expect(new Set(ray.in(ref.namespace).jobs.map((job) => job.cluster)).size).toBe(2);
      expect(await cluster.list(RayCluster, ref.namespace)).toHaveLength(1);
      await expect.poll(() => cluster.eventTypes({ ...ref, kind: "RayJob" })).toContain("restarted");
    },
  );

  test.for(["K8sJobMode", "HTTPMode", "SidecarMode"] as const)(
    "in %s fails when its head is lost, and is not submitted again",
    async (mode) => {
      const { ref, namespace, place } = await running(rayJob().mode(mode).with(SHUTDOWN));
      await cluster.kube.client(Pod).delete((await steps.head(namespace)).metadata);
      expect(await reaches(ref, "Failed")).toMatchObject({
        reason: "AppFailed",
        jobStatus: "FAILED",
        lifecycle: { reason: "JobLost" },
      });
      await noCluster(namespace);
      expect(place.jobs).toHaveLength(1);
    },
  );

  test("is not retried while a pod of its last attempt is left", async () => {
    const { ref, namespace, place } = await running(rayJob().mode("HTTPMode").with({ backoffLimit: 1 }));
    const { metadata: head } = await steps.head(namespace);
    const hold = (finalizers: string[]) => cluster.kube.client(Pod).patch(head, { metadata: { finalizers } });
    await hold(["test.remuda.dev/held"]);
    place.finish("FAILED");
    await cluster.until(Pod, head, ({ metadata }) => metadata.deletionTimestamp);
    await noCluster(namespace);
    // A reconcile that has seen this edit has come after the cluster went.
    await steps.edit(RayJob, ref, { backoffLimit: 2 });
    await cluster.until(RayJob, ref, ({ status }) => status?.observedGeneration === 2);
    expect((await cluster.get(RayJob, ref))?.status?.jobDeploymentStatus).toBe("Retrying");
    await hold([]);
    await waitFor("the retry", () => place.jobs.length === 2);
  });

  test("fails when its cluster is deleted, which is not made again", async () => {
    const { ref, namespace, status } = await running(rayJob().mode("HTTPMode"));
    await cluster.kube.client(RayCluster).delete({ namespace, name: status.rayClusterName! });
    expect((await reaches(ref, "Failed")).message).toContain("was deleted");
    await noCluster(namespace);
  });

  test("takes Ray's outcome when the submitter hangs", async () => {
    const namespace = await cluster.namespace();
    ray.in(namespace).submitters = "hang";
    const ref = await steps.create(rayJob().runs("exit 0").with(SHUTDOWN), namespace);
    expect(await reaches(ref, "Complete")).toMatchObject({
      succeeded: 1,
      reason: "JobDeploymentStatusTransitionGracePeriodExceeded",
    });
    await noCluster(namespace);
  });

  test("waits for the submitter of a deleted namesake to go", async () => {
    const { ref, namespace } = await running(rayJob());
    const hold = (finalizers: string[]) => cluster.kube.client(Job).patch(ref, { metadata: { finalizers } });
    await hold(["test.remuda.dev/held"]);
    await cluster.kube.client(RayJob).delete(ref);
    await cluster.until(Job, ref, ({ metadata }) => metadata.deletionTimestamp);
    await steps.create(rayJob().runs("exit 0"), namespace);
    await says(ref, "waiting for an earlier Job");
    await hold([]);
    await reaches(ref, "Complete");
  });

  test("whose submitter fails says why", async () => {
    const namespace = await cluster.namespace();
    ray.in(namespace).submitters = "idle";
    const ref = await steps.create(rayJob().with({ submitterConfig: { backoffLimit: 0 } }), namespace);
    const pod = await waitFor("the submitter", async () => (await cluster.pods(namespace, "job-name=job"))[0]);
    await cluster.sandbox.simulated.exit(pod.metadata, { code: 1, message: "no such working_dir" });
    expect(await reaches(ref, "Failed")).toMatchObject({
      reason: "SubmissionFailed",
      message: expect.stringContaining("no such working_dir"),
    });
  });

  test.for(["nonsense", "hang"] as const)("outlasts a moment of %s, and fails when it goes on", async (fault) => {
    const { ref, place } = await running(rayJob().mode("HTTPMode").with({ backoffLimit: 1 }));
    place.fault = fault;
    await cluster.until(RayJob, ref, ({ status }) => status?.lifecycle?.reason === "JobStatusUnknown");
    if (fault === "nonsense") {
      place.fault = undefined;
      await cluster.until(
        RayJob,
        ref,
        ({ status }) => !status?.jobStatusCheckFailureStartTime && !status?.lifecycle?.reason,
      );
      place.fault = fault;
    }
    expect(await reaches(ref, "Failed")).toMatchObject({ reason: "JobStatusCheckTimeoutExceeded", failed: 1 });
  });

  test("past its deadline fails for good, and is stopped in Ray", async () => {
    const { ref, place } = await running(rayJob().mode("HTTPMode").with({ backoffLimit: 2 }));
    await steps.edit(RayJob, ref, { activeDeadlineSeconds: 1 });
    expect(await reaches(ref, "Failed")).toMatchObject({ reason: "DeadlineExceeded", failed: 1 });
    await cluster.until(RayJob, ref, ({ status }) => status?.jobStatus === "STOPPED");
    expect(place.jobs.map(({ info }) => info.status)).toEqual(["STOPPED"]);
  });

  test("past its deadline no longer says RUNNING once its cluster is shut down", async () => {
    const { ref, namespace, place } = await running(rayJob().mode("HTTPMode").with(SHUTDOWN));
    place.fault = "error";
    await steps.edit(RayJob, ref, { activeDeadlineSeconds: 1 });
    await noCluster(namespace);
    const { status } = await cluster.until(RayJob, ref, (job) => job.status?.jobStatus !== "RUNNING");
    expect(status).toMatchObject({ jobDeploymentStatus: "Failed", reason: "DeadlineExceeded", jobStatus: "STOPPED" });
  });

  test.for(["K8sJobMode", "HTTPMode"] as const)("in %s is refused an id that another has used", async (mode) => {
    const { namespace } = await steps.ready(rayCluster());
    const named = (name: string) =>
      steps.create(rayJob(name).mode(mode).on("cluster").with({ jobId: "same" }), namespace);
    const [first, twin] = [await named("a"), await named("b")];
    const refusal = { reason: "SubmissionFailed", succeeded: 0, lifecycle: { reason: "JobIdTaken" } };
    expect(await reaches(twin, "Failed")).toMatchObject(refusal);
    await cluster.until(RayJob, first, ({ status }) => status?.jobStatus === "RUNNING");
    ray.in(namespace).finish("SUCCEEDED");
    await reaches(first, "Complete");
    const later = await reaches(await named("c"), "Failed");
    expect(later).toMatchObject({ ...refusal, message: expect.stringContaining('spec.jobId: "same" is taken') });
    expect(ray.in(namespace).jobs.map(({ info }) => info.status)).toEqual(["SUCCEEDED"]);
  });

  test("that is suspended loses its cluster, and starts anew when resumed", async () => {
    const { ref, namespace, status } = await running(rayJob().with(SHUTDOWN));
    await steps.edit(RayJob, ref, { suspend: true });
    expect((await reaches(ref, "Suspended")).rayClusterName).toBeUndefined();
    expect([...(await cluster.list(RayCluster, namespace)), ...(await cluster.list(Job, namespace))]).toEqual([]);
    await steps.edit(RayJob, ref, { suspend: false });
    const resumed = await cluster.until(RayJob, ref, (job) => job.status?.jobStatus === "RUNNING");
    expect(resumed.status?.rayClusterName).not.toBe(status.rayClusterName);
    expect(resumed.status?.failed).toBe(0);
  });

  test("is cleaned up rule by rule", async ({ expect }) => {
    const rule = (policy: string, ttlSeconds: number) => ({
      policy,
      condition: { jobStatus: "SUCCEEDED", ttlSeconds },
    });
    const strategy = (...deletionRules: object[]) => ({ deletionStrategy: { deletionRules } });
    const job = rayJob().mode("HTTPMode").runs("exit 0").cluster(rayCluster().workers("cpu", 2));
    const ref = await steps.create(job.with(strategy(rule("DeleteWorkers", 0), rule("DeleteCluster", 600))));
    await reaches(ref, "Complete");
    await steps.workersBecome(ref.namespace, 0);
    await steps.head(ref.namespace);
    await steps.edit(RayJob, ref, strategy(rule("DeleteCluster", 2)));
    await noCluster(ref.namespace);
    await steps.edit(RayJob, ref, strategy(rule("DeleteSelf", 3)));
    await expect.poll(() => cluster.get(RayJob, ref)).toBeUndefined();
  });

  test("on a selected cluster waits for it, sends its token, is stopped on deletion and leaves it", async ({
    expect,
  }) => {
    const ref = await steps.create(rayJob().mode("HTTPMode").on("shared").with(SHUTDOWN));
    const { namespace } = ref;
    await says(ref, "there is no RayCluster shared");
    await cluster.kube
      .client(Secret)
      .create({ metadata: { namespace, name: "mine" }, stringData: { auth_token: "sesame" } });
    ray.in(namespace).token = "sesame";
    await steps.ready(rayCluster("shared").with({ authOptions: { secretName: "mine" } }), namespace);
    await cluster.until(RayJob, ref, ({ status }) => status?.jobStatus === "RUNNING");
    await cluster.kube.client(RayJob).delete(ref);
    await expect.poll(() => cluster.get(RayJob, ref)).toBeUndefined();
    expect(ray.in(namespace).jobs.map(({ info }) => info.status)).toEqual(["STOPPED"]);

    const deletionStrategy = { onSuccess: { policy: "DeleteSelf" }, onFailure: { policy: "DeleteNone" } };
    const second = await steps.create(
      rayJob("second").mode("HTTPMode").on("shared").runs("exit 0").with({ deletionStrategy }),
      namespace,
    );
    await expect.poll(() => cluster.get(RayJob, second)).toBeUndefined();
    expect(namesOf(await cluster.list(RayCluster, namespace))).toEqual(["shared"]);
  });

  test("shows a quota's refusal of its cluster and of its submitter, until there is room", async () => {
    const namespace = await cluster.namespace();
    await steps.quota(namespace, 0);
    const ref = await steps.create(rayJob().runs("exit 0"), namespace);
    expect((await says(ref, "exceeded quota")).lifecycle?.reason).toBe("FailedCreateHeadPod");
    await steps.quota(namespace, 1);
    await cluster.until(RayJob, ref, ({ status }) => status?.lifecycle?.reason === "FailedCreateSubmitterPod");
    await steps.quota(namespace, 2);
    expect((await reaches(ref, "Complete")).message).toBe("exit code 0");
  });

  test("shows the latest reason why its submitter has no pod, and not one that has cleared", async () => {
    const namespace = await cluster.namespace();
    await steps.quota(namespace, 1);
    const submitterPodTemplate = {
      spec: { serviceAccountName: "late", containers: [{ name: "submit", image: "ray" }] },
    };
    const ref = await steps.create(rayJob().runs("exit 0").with({ submitterPodTemplate }), namespace);
    await says(ref, 'serviceaccount "late" not found');
    await cluster.sandbox.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: late}}", namespace);
    expect((await says(ref, "exceeded quota")).lifecycle?.reason).toBe("FailedCreateSubmitterPod");
  });

  test("shows invalid YAML and a typo in each template, and runs once they are fixed", async () => {
    const job = rayJob()
      .runs("exit 0")
      .cluster(rayCluster().head({ container: { imag: "x" } }));
    const submitter = (container: object) => ({
      submitterPodTemplate: { spec: { containers: [{ name: "ray-job-submitter", image: "x", ...container }] } },
    });
    const ref = await steps.create(job.with({ runtimeEnvYAML: "pip: [", ...submitter({ comand: [] }) }));
    expect((await reaches(ref, "ValidationFailed")).message).toContain("spec.runtimeEnvYAML");
    await steps.edit(RayJob, ref, { runtimeEnvYAML: "" });
    await says(ref, 'containers[0].imag"');
    await steps.edit(RayJob, ref, { rayClusterSpec: rayCluster().manifest().spec });
    await says(ref, "comand");
    await steps.edit(RayJob, ref, submitter({}));
    expect((await reaches(ref, "Complete")).failed).toBe(0);
  });

  test("that runs is followed to its end after a bad edit", async () => {
    const { ref, namespace, place } = await running(rayJob().with(SHUTDOWN));
    await steps.edit(RayJob, ref, { submissionMode: "Typo" });
    await cluster.until(RayJob, ref, ({ status }) => status?.lifecycle?.reason === "ValidationFailed");
    place.finish("SUCCEEDED");
    await reaches(ref, "Complete");
    await noCluster(namespace);
  });
});

describe("the service", () => {
  test("40 dashboards that hang delay no other job", async () => {
    const stuck = await steps.ready(rayCluster());
    const names = Array.from({ length: 40 }, (_, index) => `job-${index}`);
    await Promise.all(names.map((name) => steps.create(rayJob(name).mode("HTTPMode").on("cluster"), stuck.namespace)));
    const { ref, place } = await running(rayJob().mode("HTTPMode"));
    const hung = ray.in(stuck.namespace);
    await waitFor("all to run", () => hung.jobs.length === 40);
    hung.fault = "hang";
    const asked = hung.requests;
    await waitFor("all to hang", () => hung.requests >= asked + 40);

    place.finish("SUCCEEDED");
    await reaches(ref, "Complete");
    // Nothing that hung has timed out yet, so nothing waited for it.
    expect(hung.requests).toBe(asked + 40);
    hung.fault = undefined;
    hung.finish("SUCCEEDED");
  });

  test("after an outage keeps a success, and does not submit to a head that restarted meanwhile", async () => {
    const [done, forgotten] = await Promise.all([running(rayJob()), running(rayJob().mode("HTTPMode"))]);
    await cluster.stop("ray");
    done.place.finish("SUCCEEDED");
    await steps.edit(RayJob, done.ref, { activeDeadlineSeconds: 1 });
    // As if the service had crashed between submitting the job and recording that.
    await cluster.kube.client(RayJob).patch(forgotten.ref, { status: { jobStatus: null } }, { subresource: "status" });
    ray.forget(await steps.head(forgotten.namespace));
    await cluster.start("ray");
    expect((await reaches(done.ref, "Complete")).succeeded).toBe(1);
    expect((await reaches(forgotten.ref, "Failed")).lifecycle?.reason).toBe("JobLost");
    expect(forgotten.place.jobs).toHaveLength(1);
  });
});
