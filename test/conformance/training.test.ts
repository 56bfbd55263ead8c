import { createHash } from "node:crypto";
import { type Manifest, Service, TrainJob } from "@remuda/core/resources";
import { installCrds, readManifests, waitFor } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { describeWithShared, hasShared, sharedFile } from "../support/shared.ts";
import { trainJob } from "../support/training.ts";
import { openCrd } from "../support/training-crds.ts";
import { JobSetRun, TrainingRun, type Whole, WholeJob, wholeKind } from "../support/training-run.ts";

const all = (hasShared ? readManifests(sharedFile("conformance/training")) : []) as (Manifest & Whole)[];
const named = (kind: RegExp) => all.filter((each) => kind.test(each.kind));
const PodGroup = wholeKind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups");
const RANK = "metadata.annotations['batch.kubernetes.io/job-completion-index']";

const torch = (job: string, nodes: number, processes: string) => ({
  PET_NNODES: String(nodes),
  PET_NPROC_PER_NODE: processes,
  PET_NODE_RANK: RANK,
  PET_MASTER_ADDR: `${job}-node-0-0.${job}`,
  PET_MASTER_PORT: "29500",
});
const openMpi = {
  OMPI_MCA_orte_default_hostfile: "/etc/mpi/hostfile",
  OMPI_MCA_orte_keep_fqdn_hostnames: "true",
  OMPI_MCA_orte_set_default_slots: "1",
  OMPI_MCA_plm_rsh_args: "-o ConnectionAttempts=10",
};
const mpi = { pods: { launcher: 1, node: 2 }, env: { launcher: openMpi } };
const tuned = {
  pods: { "dataset-initializer": 1, "model-initializer": 1, node: 3 },
  env: { node: torch("t", 3, "auto") },
};

interface Expected {
  /** Pods in the one Job of each group. */
  pods: Record<string, number>;
  env?: Record<string, Record<string, string>>;
}

/** For a job named `t` of three nodes on each runtime, and for each of the jobs. */
const EXPECTED: Record<string, Expected> = {
  "torch-distributed": { pods: { node: 3 }, env: { node: torch("t", 3, "1") } },
  "torch-distributed-volcano": { pods: { node: 3 }, env: { node: torch("t", 3, "1") } },
  "torch-distributed-with-cache": { pods: { "dataset-initializer": 1, node: 3 }, env: { node: torch("t", 3, "1") } },
  "torch-with-dataset-init": { pods: { "dataset-initializer": 1, node: 3 }, env: { node: torch("t", 3, "1") } },
  "torchtune-llama3.2-1b": tuned,
  "torchtune-llama3.2-3b": tuned,
  "torchtune-qwen2.5-1.5b": tuned,
  "deepspeed-distributed": mpi,
  "mlx-distributed": mpi,
  "jax-distributed": {
    pods: { node: 3 },
    env: { node: { JAX_NUM_PROCESSES: "3", JAX_PROCESS_ID: RANK, JAX_COORDINATOR_ADDRESS: "t-node-0-0.t:29500" } },
  },
  "xgboost-distributed": {
    pods: { node: 3 },
    env: {
      node: { DMLC_TRACKER_URI: "t-node-0-0.t", DMLC_TRACKER_PORT: "29500", DMLC_TASK_ID: RANK, DMLC_NUM_WORKER: "3" },
    },
  },
  "multi-node-example": { pods: { node: 3 }, env: { node: torch("multi-node-example", 3, "1") } },
  "runtime-patches-example": {
    pods: { node: 2 },
    env: { node: { ...torch("runtime-patches-example", 2, "2"), CUSTOM_VAR: "custom-value" } },
  },
  "kueue-example": { pods: { node: 3 }, env: { node: torch("kueue-example", 3, "2") } },
  "volcano-example": { pods: { node: 4 }, env: { node: torch("volcano-example", 4, "1") } },
  "multi-step-example": {
    pods: { "dataset-initializer": 1, node: 2 },
    env: { "dataset-initializer": { STORAGE_URI: "hf://tatsu-lab/alpaca" }, node: torch("multi-step-example", 2, "2") },
  },
};

describeWithShared("the manifests of Trainer and JobSet", () => {
  // With no controller manager, the test reports each Job's progress, and no pod is made.
  const cluster = useCluster({ services: ["watcher", "training"], scheduler: false, controllerManager: false });
  beforeAll(async () => {
    await installCrds(cluster.kube, [openCrd(PodGroup)]);
    await cluster.sandbox.apply(named(/^ClusterTrainingRuntime$/));
  });

  async function start(job: Manifest, ...runtimes: Manifest[]) {
    const namespace = await cluster.namespace();
    await cluster.sandbox.apply([...named(/^TrainingRuntime$/), ...runtimes, job], namespace);
    return new TrainingRun(cluster, namespace, job.metadata.name);
  }

  /** Lets every group start in turn, and gives the Jobs by group. */
  async function renderedJobs(run: TrainingRun, groups: string[]) {
    const advance = async () => {
      const jobs = await run.jobs();
      for (const { metadata, spec, status } of jobs.length < groups.length ? jobs : []) {
        if (status.startTime) continue;
        const now = metadata.creationTimestamp;
        const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
        const progress = metadata.name.includes("initializer")
          ? { succeeded: 1, completedIndexes: "0", completionTime: now, conditions }
          : { active: spec.parallelism, ready: spec.parallelism };
        await cluster.kube
          .client(WholeJob)
          .patch(metadata, { status: { startTime: now, ...progress } }, { subresource: "status" });
      }
      if (jobs.length < groups.length) throw new Error((await run.status()).message);
      return jobs;
    };
    const jobs = await waitFor(`the Jobs of ${run.name}`, advance, { timeoutMs: 30_000 });
    expect(jobs.map(({ metadata }) => metadata.name)).toEqual(groups.map((group) => `${run.name}-${group}-0`).sort());
    return new Map(jobs.map((job) => [job.metadata.labels!["jobset.sigs.k8s.io/replicatedjob-name"]!, job]));
  }

  async function expectContract(run: TrainingRun, { pods, env }: Expected, subdomain = run.name) {
    const jobs = await renderedJobs(run, Object.keys(pods));
    const owner = (await cluster.get(TrainJob, run.ref))!;
    for (const [group, { metadata, spec }] of jobs) {
      expect(spec).toMatchObject({
        completionMode: "Indexed",
        parallelism: pods[group],
        completions: pods[group],
        suspend: owner.spec.suspend,
      });
      expect(spec.template.spec.subdomain).toBe(subdomain);
      expect(metadata.ownerReferences).toMatchObject([
        { uid: owner.metadata.uid, controller: true, blockOwnerDeletion: true },
      ]);
      const marks = {
        "jobset.sigs.k8s.io/jobset-name": run.name,
        "jobset.sigs.k8s.io/replicatedjob-name": group,
        "jobset.sigs.k8s.io/job-index": "0",
        "jobset.sigs.k8s.io/global-replicas": String(jobs.size),
        "jobset.sigs.k8s.io/restart-attempt": "0",
        "jobset.sigs.k8s.io/job-key": createHash("sha1").update(`${run.namespace}/${metadata.name}`).digest("hex"),
      };
      for (const each of [metadata, spec.template.metadata])
        expect(each).toMatchObject({ labels: marks, annotations: marks });
      const variables = (spec.template.spec.containers[0].env ?? []).map((each: Whole) => [
        each.name,
        each.value ?? each.valueFrom.fieldRef.fieldPath,
      ]);
      expect(Object.fromEntries(variables)).toMatchObject(env?.[group] ?? {});
    }
    const { spec } = (await cluster.get(Service, { namespace: run.namespace, name: subdomain }))!;
    expect(spec).toMatchObject({
      clusterIP: "None",
      publishNotReadyAddresses: true,
      selector: { "jobset.sigs.k8s.io/jobset-name": run.name },
    });
    expect(spec.ports).toBeUndefined();
    return jobs;
  }

  test("each has an expectation here", () => {
    expect(
      named(/Runtime$|^TrainJob$/)
        .map(({ metadata }) => metadata.name)
        .sort(),
    ).toEqual(Object.keys(EXPECTED).sort());
  });

  test.concurrent.for(named(/Runtime$/))("$kind $metadata.name renders", async ({ kind, metadata: { name } }) => {
    await expectContract(
      await start(trainJob("t").nodes(3).spec({ runtimeRef: { kind, name } }).build()),
      EXPECTED[name]!,
    );
  });

  test.concurrent.for(named(/^TrainJob$/))("TrainJob $metadata.name renders", async (job) => {
    const jobs = await expectContract(await start(job), EXPECTED[job.metadata.name]!);
    const { containers, ...pod } = jobs.get("node")!.spec.template.spec;
    expect(containers[0]).toMatchObject({
      command: job.spec.trainer.command,
      resources: job.spec.trainer.resourcesPerNode ?? {},
    });
    const patch =
      job.spec.runtimePatches?.[0].trainingRuntimeSpec.template.spec.replicatedJobs[0].template.spec.template.spec;
    expect(pod).toMatchObject({ restartPolicy: "OnFailure", ...patch });
  });

  test.concurrent.for([
    ["torchtune-llama3.2-1b", "llama3_2/1B_full", "tokenizer.path=/workspace/model/original/tokenizer.model"],
    ["torchtune-llama3.2-3b", "llama3_2/3B_full", "tokenizer.path=/workspace/model/original/tokenizer.model"],
    [
      "torchtune-qwen2.5-1.5b",
      "qwen2_5/1.5B_full",
      "tokenizer.path=/workspace/model/vocab.json tokenizer.merges_file=/workspace/model/merges.txt",
    ],
  ])("%s completes `tune run`, on a volume that its initializers share", async ([name, config, tokenizer]) => {
    const run = await start(
      trainJob("t")
        .using(name!)
        .trainer({ command: ["tune", "run"] })
        .build(),
    );
    const jobs = await expectContract(run, { pods: { ...tuned.pods, node: 1 } });
    expect(jobs.get("node")!.spec.template.spec.containers[0].command.join(" ")).toBe(
      `tune run --rdzv_endpoint=t-node-0-0.t:29500 full_finetune_distributed --config ${config} output_dir=/workspace/output ${tokenizer} checkpointer.checkpoint_dir=/workspace/model`,
    );
    for (const { spec } of jobs.values())
      expect(spec.template.spec.volumes).toEqual([
        { name: "initializer", persistentVolumeClaim: { claimName: "initializer-t" } },
      ]);
  });

  test.concurrent.for(named(/^JobSet$/))("JobSet $metadata.name renders as a runtime", async ({ spec }) => {
    const wrapped = {
      apiVersion: "trainer.kubeflow.org/v1alpha1",
      kind: "TrainingRuntime",
      metadata: { name: "wrapped" },
      spec: { template: { spec } },
    };
    const job = trainJob("t").spec({ runtimeRef: { kind: "TrainingRuntime", name: "wrapped" } });
    const pods = Object.fromEntries(
      spec.replicatedJobs.map(({ name, template }: Whole) => [name, template.spec.parallelism ?? 1]),
    );
    const jobs = await expectContract(await start(job.build(), wrapped), { pods }, spec.network?.subdomain);
    for (const { name, template } of spec.replicatedJobs) {
      expect(jobs.get(name)!.spec).toMatchObject({
        backoffLimit: template.spec.backoffLimit ?? 6,
        template: template.spec.template,
      });
    }
  });

  test.concurrent.for(named(/^JobSet$/))("JobSet $metadata.name gets its first Jobs as written", async (manifest) => {
    const run = new JobSetRun(cluster, await cluster.namespace(), manifest.metadata.name);
    await cluster.sandbox.apply({ ...manifest, metadata: { ...manifest.metadata, namespace: run.namespace } });
    const expected = manifest.spec.replicatedJobs
      .filter(({ dependsOn }: Whole) => !dependsOn)
      .flatMap(({ name, replicas = 1, template }: Whole) =>
        Array.from({ length: replicas }, (_, i) => ({
          metadata: { name: `${run.name}-${name}-${i}` },
          spec: template.spec,
        })),
      )
      .sort((a: Whole, b: Whole) => (a.metadata.name < b.metadata.name ? -1 : 1));
    await run.reaches("Starting");
    // The API server drops an empty list.
    const stored = JSON.stringify(expected, (_, value) =>
      Array.isArray(value) && value.length === 0 ? undefined : value,
    );
    expect(await run.jobs()).toMatchObject(JSON.parse(stored));
  });
});
