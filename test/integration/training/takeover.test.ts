import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  ClusterTrainingRuntime,
  ConfigMap,
  controllerOf,
  controllerReference,
  isDeleting,
  type Manifest,
  Service,
  TrainingRuntime,
  TrainJob,
  timestamp,
} from "@remuda/core/resources";
import { createNamespace, run as execute, findProgram, projectFile, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { useCluster } from "../../support/cluster.ts";
import { hasShared } from "../../support/shared.ts";
import {
  initializer,
  type RuntimeBuilder,
  runtime,
  type TrainJobBuilder,
  trainer,
  trainJob,
} from "../../support/training.ts";
import { openCrd, trainerCrd } from "../../support/training-crds.ts";
import { TrainingRun, WholeJob, wholeKind } from "../../support/training-run.ts";

const JobSet = wholeKind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets");
const cluster = useCluster({ crds: [openCrd(JobSet)] });

/** The commands of the guide's section on Trainer, one entry for each block. */
function guide() {
  const sections = readFileSync(projectFile("docs", "migrating.md"), "utf8").split(/^## /m);
  const section = sections.find((each) => each.startsWith("From Kubeflow Trainer")) ?? "";
  return [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands!);
}

async function shell(commands: string) {
  const folders = [dirname(await findProgram("kubectl")), dirname(await findProgram("helm")), process.env.PATH];
  const env = {
    PATH: folders.join(":"),
    HOME: cluster.sandbox.workspace.folder,
    KUBECONFIG: cluster.sandbox.plane.kubeconfig,
  };
  return execute(["bash", "-ec", commands], { cwd: projectFile(), env });
}

/** A stand-in for Trainer's chart: its CRDs as templates, and an operator that does nothing. */
async function installTrainer() {
  const crds = [TrainJob, TrainingRuntime].map((kind) => (hasShared ? trainerCrd("2.3.0", kind) : openCrd(kind)));
  const labels = { app: "trainer" };
  const operator = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "kubeflow-trainer-controller-manager" },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: "manager", image: "trainer" }] } },
    },
  };
  const chart = cluster.sandbox.workspace.path("trainer-chart");
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: trainer, version: 2.3.0}");
  for (const [i, manifest] of [...crds, openCrd(ClusterTrainingRuntime), operator].entries()) {
    const bare = JSON.stringify(manifest, (key, value) =>
      key === "description" && typeof value === "string" ? undefined : value,
    );
    writeFileSync(join(chart, `templates/${i}.yaml`), bare);
  }
  await createNamespace(cluster.kube, "kubeflow-system");
  await shell(`helm install -n kubeflow-system kubeflow-trainer ${chart}`);
}

/** Its Service does not exist, so the API server refuses without calling anything. */
const webhook: Manifest = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
  metadata: { name: "validator.trainer.kubeflow.org" },
  webhooks: [
    {
      name: "validator.trainjob.trainer.kubeflow.org",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Fail",
      clientConfig: { service: { namespace: "kubeflow-system", name: "kubeflow-trainer-controller-manager" } },
      rules: [
        { apiGroups: ["trainer.kubeflow.org"], apiVersions: ["*"], resources: ["*"], operations: ["CREATE", "UPDATE"] },
      ],
    },
  ],
};

interface Left {
  /** The groups that have a Job, and the restart that it is of. */
  jobs?: Record<string, number>;
  /** The runtime as it was when the JobSet was made. */
  began?: RuntimeBuilder;
  jobSetStatus?: object;
  status?: object;
}

/** What Trainer and JobSet leave behind for a job. */
async function leftByTrainer(
  job: TrainJobBuilder,
  from: RuntimeBuilder,
  { jobs = { node: 0 }, began = from, jobSetStatus, status }: Left = {},
) {
  const run = await TrainingRun.start(cluster, job, from);
  const owner = (await cluster.get(TrainJob, run.ref))!;
  const template = began.stored().spec!.template!.spec!;
  const jobSets = cluster.kube.client(JobSet);
  const jobSet = await jobSets.create({
    metadata: { ...run.ref, ownerReferences: [controllerReference(owner)] },
    spec: template,
  });
  if (jobSetStatus) await jobSets.patch(run.ref, { status: jobSetStatus }, { subresource: "status" });
  if (status) await cluster.kube.client(TrainJob).patch(run.ref, { status }, { subresource: "status" });

  const owned = { namespace: run.namespace, ownerReferences: [controllerReference(jobSet)] };
  const selector = { "jobset.sigs.k8s.io/jobset-name": run.name };
  await cluster.kube
    .client(Service)
    .create({ metadata: { ...owned, name: run.name }, spec: { clusterIP: "None", selector } });
  for (const [group, restart] of Object.entries(jobs)) {
    const labels = {
      ...selector,
      "jobset.sigs.k8s.io/replicatedjob-name": group,
      "jobset.sigs.k8s.io/restart-attempt": String(restart),
    };
    const pod = {
      metadata: { labels },
      spec: { restartPolicy: "Never", containers: [{ name: "node", image: "old" }] },
    };
    await cluster.kube.client(WholeJob).create({
      metadata: { ...owned, name: `${run.name}-${group}-0`, labels },
      spec: { completionMode: "Indexed", completions: 1, backoffLimit: 0, suspend: owner.spec.suspend, template: pod },
    });
  }
  return run;
}

const condition = (type: string, status: string, reason: string, time = new Date()) => ({
  type,
  status,
  reason,
  message: "",
  lastTransitionTime: timestamp(time),
});
const uids = (objects: { metadata: { uid: string } }[]) => objects.map(({ metadata }) => metadata.uid);
const staged = () => runtime().groups(initializer(), trainer().after("dataset-initializer"));

const scenes = {
  running: () =>
    leftByTrainer(trainJob(), runtime(), { status: { conditions: [condition("Suspended", "False", "Resumed")] } }),
  initializing: async () => {
    const run = await leftByTrainer(trainJob(), staged(), { jobs: { "dataset-initializer": 0 } });
    const ownerReferences = [controllerReference((await cluster.get(TrainJob, run.ref))!)];
    const snapshot = staged().groups(
      initializer(),
      trainer().after("dataset-initializer").container({ image: "snapshot" }),
    );
    await cluster.kube.client(ConfigMap).create({
      metadata: { namespace: run.namespace, name: "job-runtime-snapshot", ownerReferences },
      data: { runtime: stringify(snapshot.stored()) },
    });
    return run;
  },
  edited: () => leftByTrainer(trainJob(), staged(), { began: runtime() }),
  restarted: () =>
    leftByTrainer(trainJob(), runtime().restarts(2), {
      jobs: { node: 2 },
      jobSetStatus: { restarts: 2, restartsCountTowardsMax: 2 },
    }),
  restarting: () =>
    leftByTrainer(trainJob(), runtime().restarts(2), { jobSetStatus: { restarts: 1, restartsCountTowardsMax: 1 } }),
  suspended: () => leftByTrainer(trainJob().suspended(), runtime()),
  finished: () =>
    leftByTrainer(trainJob(), runtime(), {
      jobs: {},
      status: { conditions: [condition("Complete", "True", "AllJobsCompleted", new Date("2025-05-05T05:05:05Z"))] },
    }),
  finishedUnnoticed: () =>
    leftByTrainer(trainJob(), runtime(), {
      jobs: {},
      jobSetStatus: { conditions: [condition("Completed", "True", "AllJobsCompleted")] },
    }),
  refused: () => leftByTrainer(trainJob(), runtime().template({ managedBy: "example.com/other" })),
  noNodes: () => leftByTrainer(trainJob().nodes(0), runtime(), { jobs: {} }),
};
let runs: Record<keyof typeof scenes, TrainingRun>;
let podsBefore: string[];

beforeAll(async () => {
  await installTrainer();
  const made = await Promise.all(Object.entries(scenes).map(async ([name, make]) => [name, await make()]));
  runs = Object.fromEntries(made);
  podsBefore = uids(await runs.running.running("node", 1));
  await cluster.sandbox.apply(webhook);
});

test("the guide's steps lose no job and leave no Job to a JobSet", { timeout: 120_000 }, async () => {
  const [protect, stop, unhook, applyCrds, listOwners, ...rest] = guide();
  expect(rest).toEqual([]);
  const touch = () =>
    cluster.kube.client(TrainJob).patch(runs.running.ref, { metadata: { labels: { touched: "yes" } } });
  await shell(protect!);
  await expect(shell("helm uninstall -n kubeflow-system kubeflow-trainer")).rejects.toThrow("not found");
  await shell(stop!);
  expect(await cluster.pods("kubeflow-system")).toEqual([]);
  await expect(touch()).rejects.toThrow("failed calling webhook");
  await shell(unhook!);
  await waitFor("the webhook to be forgotten", touch);
  await shell(applyCrds!);
  expect(await shell(listOwners!)).toContain("job");

  await cluster.start("watcher", "training");
  await expect.poll(() => shell(listOwners!)).toBe("");
  expect(await cluster.list(TrainJob)).toHaveLength(Object.keys(scenes).length);
});

describe.concurrent("after the takeover", () => {
  test("a running job keeps its pods and finishes", async () => {
    const run = runs.running;
    expect((await run.reaches("Running")).conditions).toBeUndefined();
    expect(controllerOf((await cluster.get(Service, run.ref))!)?.kind).toBe("TrainJob");
    const jobSet = await cluster.get(JobSet, run.ref);
    expect(!jobSet || isDeleting(jobSet)).toBe(true);
    await run.finish("node", 1);
    await run.reaches("Succeeded");
    expect(uids(await run.pods())).toEqual(podsBefore);
  });

  test("a job goes on to its next step from Trainer's snapshot", async () => {
    await runs.initializing.finish("dataset-initializer", 1);
    await runs.initializing.reaches("Running");
    expect((await runs.initializing.jobs()).map(({ spec }) => spec.template.spec.containers[0].image)).toEqual([
      "old",
      "snapshot",
    ]);
  });

  test("a job with no snapshot gets no Job from a group that its runtime has gained, and finishes", async () => {
    await runs.edited.reaches("RuntimeChanged");
    await runs.edited.finish("node", 1);
    await runs.edited.reaches("Succeeded");
    expect((await runs.edited.jobs()).map(({ metadata }) => metadata.name)).toEqual(["job-node-0"]);
  });

  test("restarts that are spent stay spent", async () => {
    await runs.restarted.finish("node", 1, 1);
    expect((await runs.restarted.reaches("ReachedMaxRestarts")).restarts).toBe(2);
  });

  test("a restart that was under way is completed", async () => {
    expect((await runs.restarting.reaches("Running")).restarts).toBe(1);
    expect(
      (await runs.restarting.pods()).map(({ metadata }) => metadata.labels?.["jobset.sigs.k8s.io/restart-attempt"]),
    ).toEqual(["1"]);
  });

  test("a suspended job resumes", async () => {
    await runs.suspended.reaches("Suspended");
    await runs.suspended.change({ suspend: false });
    await runs.suspended.reaches("Running");
  });

  test("a finished job does not run again, whichever operator had recorded its end", async () => {
    expect((await runs.finished.reaches("Succeeded")).completionTime).toBe("2025-05-05T05:05:05Z");
    expect((await runs.finishedUnnoticed.reaches("Succeeded")).conditions).toMatchObject([{ type: "Complete" }]);
    expect([await runs.finished.jobs(), await runs.finishedUnnoticed.jobs()]).toEqual([[], []]);
  });

  test("a job that Remuda would refuse is left to finish, and its runtime is protected", async () => {
    expect((await runs.refused.reaches("Running")).message).toContain("managedBy: is not supported");
    await cluster.until(
      TrainingRuntime,
      { ...runs.refused.ref, name: "runtime" },
      ({ metadata }) => metadata.finalizers,
    );
    await runs.refused.finish("node", 1);
    await runs.refused.reaches("Succeeded");
  });

  test("a stored value that the CRD now refuses is reported, and blocks no update", async () => {
    expect((await runs.noNodes.reaches("InvalidSpec")).message).toContain("spec.trainer.numNodes: is 0");
    await runs.noNodes.change({ suspend: true });
    await runs.noNodes.reaches("Suspended");
  });
});
