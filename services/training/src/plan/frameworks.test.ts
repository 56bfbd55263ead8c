import { createPublicKey } from "node:crypto";
import { describe, expect, test } from "vitest";
import { generateSshKey } from "../frameworks/ssh-key.ts";
import { group, planFor, runtime, trainer, trainJob } from "./plan.fixture.ts";

const GPU = "nvidia.com/gpu";
const HEAD = "job-node-0-0.job";

test.for([
  [
    "torch",
    {
      PET_NNODES: "2",
      PET_NPROC_PER_NODE: "1",
      PET_NODE_RANK: "<rank>",
      PET_MASTER_ADDR: HEAD,
      PET_MASTER_PORT: "29500",
    },
  ],
  ["jax", { JAX_NUM_PROCESSES: "2", JAX_PROCESS_ID: "<rank>", JAX_COORDINATOR_ADDRESS: `${HEAD}:29500` }],
  ["xgboost", { DMLC_TRACKER_URI: HEAD, DMLC_TRACKER_PORT: "29500", DMLC_TASK_ID: "<rank>", DMLC_NUM_WORKER: "2" }],
] as const)("%s sets up a job that has only a runtimeRef", ([name, env]) => {
  const from = runtime()
    .policy({ numNodes: 2, [name]: {} })
    .groups(trainer().container({ ports: [{ containerPort: 8080 }] }));
  const plan = planFor(trainJob(), from);
  expect(plan.env()).toEqual(env);
  expect(plan.container().ports).toEqual([{ containerPort: 8080 }, { containerPort: 29500 }]);
});

test.for(["torch", "jax", "xgboost"])("%s finds the head whatever its group and subdomain are called", (name) => {
  const from = runtime()
    .policy({ [name]: {} })
    .groups(trainer("ranks"))
    .template({ network: { subdomain: "net" } });
  expect(Object.values(planFor(trainJob(), from).env("ranks")).join()).toContain("job-ranks-0-0.net");
});

test.for([
  [{ torch: {} }, "PET_NNODES"],
  [{ xgboost: {} }, "DMLC_TASK_ID"],
  [{ mpi: {} }, "OMPI_MCA_plm_rsh_args"],
] as const)("a job may not set $1", ([policy, name]) => {
  const job = () => trainJob().trainer({ env: [{ name, value: "1" }] });
  expect(() => planFor(job(), runtime().mpi().policy(policy))).toThrow(`spec.trainer.env: ${name} is set by`);
  expect(planFor(job(), runtime().policy()).env()).toEqual({ [name]: "1" });
});

test("counts follow from the merged resources", () => {
  const job = () =>
    trainJob()
      .nodes(2)
      .trainer({ resourcesPerNode: { limits: { memory: "64Gi" } } });
  const of = (policy: Record<string, object>) => runtime().policy(policy).groups(group("launcher"), trainer().gpus(4));
  expect(planFor(job(), of({ torch: {} })).env().PET_NPROC_PER_NODE).toBe("auto");
  expect(planFor(job(), of({ xgboost: {} })).env().DMLC_NUM_WORKER).toBe("8");
  expect(planFor(job(), of({ mpi: {} })).env("launcher").OMPI_MCA_orte_set_default_slots).toBe("4");
});

test.for([
  [{ "amd.com/gpu": 2 }, "2"],
  [{ "gpu.intel.com/i915": 3 }, "3"],
  [{ "nvidia.com/mig-1g.5gb": 2 }, "2"],
  [{ [GPU]: 2, "nvidia.com/gpumem": 8000, "nvidia.com/gpucores": 30 }, "2"],
  [{ "volcano.sh/vgpu-number": 2, "volcano.sh/vgpu-memory": 8000 }, "2"],
  [{ "nvidia.com/gpumem-percentage": 50 }, "1"],
] as const)("%j is %s devices", ([limits, workers]) => {
  const plan = planFor(trainJob().trainer({ resourcesPerNode: { limits } }), runtime().policy({ xgboost: {} }));
  expect(plan.env().DMLC_NUM_WORKER).toBe(workers);
});

describe("torch", () => {
  test.for([
    [undefined, undefined, { requests: { cpu: "2500m" }, limits: { cpu: 8 } }, "3"],
    [undefined, undefined, { limits: { cpu: 8 } }, "8"],
    [undefined, undefined, { limits: { cpu: 8, [GPU]: 0 } }, "8"],
    [undefined, undefined, { limits: { cpu: 8, [GPU]: 1 } }, "auto"],
    [undefined, 6, {}, "6"],
    [2, 6, {}, "2"],
    ["cpu", 6, { limits: { cpu: 4, [GPU]: 1 } }, "4"],
    ["gpu", undefined, {}, "gpu"],
  ] as const)("processes: job %s, runtime %s, %j", ([own, runtimes, resourcesPerNode, processes]) => {
    const plan = planFor(
      trainJob().trainer({ numProcPerNode: own, resourcesPerNode }),
      runtime().policy({ torch: { numProcPerNode: runtimes } }),
    );
    expect(plan.env().PET_NPROC_PER_NODE).toBe(processes);
  });

  test("refuses a stored count below 1", () => {
    expect(() => planFor(trainJob().trainer({ numProcPerNode: -5 }), runtime())).toThrow(
      "spec.trainer.numProcPerNode: is -5",
    );
  });

  test("gives its variables to the containers that envInjection names", () => {
    const from = (name: string) =>
      runtime()
        .policy({ torch: { envInjection: { targets: [{ jobName: "node", containerNames: [name] }] } } })
        .groups(trainer().pod({ initContainers: [{ name: "check" }] }));
    const plan = planFor(trainJob(), from("check"));
    expect(plan.group().pod.spec.initContainers?.[0]?.env).toEqual(plan.container().env);
    expect(() => planFor(trainJob(), from("typo"))).toThrow("targets[0]: node has no container typo");
  });
});

describe("torchtune", () => {
  const [LORA, QLORA] = ["model.lora_attn_modules=[q_proj]", "model.quantize_base=True"];
  const ENDPOINT = `--rdzv_endpoint=${HEAD}:29500`;
  const tune = (model: string, gpus: number, args: readonly string[], fields = {}) =>
    planFor(
      trainJob()
        .gpus(gpus)
        .trainer({ command: ["tune", "run"], args, ...fields }),
      runtime(`torchtune-${model}`).groups(
        trainer().container({ command: ["tune", "run", "dataset=x", "output_dir=/out"] }),
      ),
    );

  test.for([
    ["llama3.2-1b", 1, [], {}, "full_finetune_single_device --config llama3_2/1B_full_single_device"],
    [
      "llama3.2-1b",
      2,
      [LORA],
      { numProcPerNode: 1 },
      "lora_finetune_single_device --config llama3_2/1B_lora_single_device",
    ],
    ["llama3.2-3b", 1, [LORA, QLORA], {}, "lora_finetune_single_device --config llama3_2/3B_qlora_single_device"],
    [
      "llama3.2-3b",
      2,
      [LORA, QLORA, "model.use_dora=TRUE"],
      {},
      `${ENDPOINT} lora_finetune_distributed --config llama3_2/3B_lora`,
    ],
    ["qwen2.5-1.5b", 2, [], {}, `${ENDPOINT} full_finetune_distributed --config qwen2_5/1.5B_full`],
    ["llama3.3-70b", 8, [QLORA], {}, `${ENDPOINT} lora_finetune_distributed --config llama3_3/70B_qlora`],
    [
      "llama3.3-70b",
      1,
      [],
      { numNodes: 2 },
      `${ENDPOINT} full_finetune_distributed --config llama3_3/70B_full_multinode`,
    ],
  ] as const)("%s on %s GPUs with %j and %j", ([model, gpus, args, fields, middle]) => {
    const plan = tune(model, gpus, args, fields);
    expect(plan.container()).toMatchObject({ command: `tune run ${middle} output_dir=/out`.split(" "), args });
    expect(Object.keys(plan.env())).toEqual(["PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK"]);
  });

  test.for([
    ["spec.runtimeRef.name", "gpt-2b", [], {}],
    ["several nodes only", "llama3.2-1b", [], { numNodes: 2 }],
    ["several nodes only", "llama3.3-70b", [LORA], { numNodes: 2 }],
    ["no QLoRA config", "qwen2.5-1.5b", [QLORA], {}],
    ["needs a single GPU", "llama3.2-1b", [QLORA], {}],
    ["belongs to the runtime", "llama3.2-1b", ["output_dir=/mine"], {}],
  ] as const)("refuses with %s", ([text, model, args, fields]) => {
    expect(() => tune(model, 2, args, fields)).toThrow(text);
  });
});

describe("MPI", () => {
  const hostfile = ({ objects }: ReturnType<typeof planFor>) => objects[1]?.data;

  test.for([
    ["the job's nodes are workers", trainJob().nodes(2), runtime().mpi(), 2, ["node-0-0", "node-0-1"]],
    ["so are the runtime's", trainJob(), runtime().mpi({}, 2), 2, ["node-0-0", "node-0-1"]],
    [
      "the launcher may be one of them",
      trainJob().nodes(2),
      runtime().mpi({ runLauncherAsNode: true }),
      1,
      ["node-0-0", "launcher-0-0"],
    ],
    ["or the only one", trainJob().nodes(1), runtime().mpi({ runLauncherAsNode: true }), 0, ["launcher-0-0"]],
  ] as const)("%s", ([, job, from, workers, hosts]) => {
    const plan = planFor(job, from);
    expect(plan.groups.map(({ replicas, pods }) => replicas * pods)).toEqual([workers, 1]);
    expect(hostfile(plan)).toEqual({ hostfile: hosts.map((host) => `job-${host}.job slots=1\n`).join("") });
  });

  test.for([false, true])(
    "with runLauncherAsNode %s, workers get the job's resources, its env accordingly, and never its command",
    (asNode) => {
      const job = trainJob()
        .nodes(2)
        .gpus(2)
        .trainer({ command: ["mpirun"], env: [{ name: "A", value: "1" }] });
      const { env, resources, command } = planFor(job, runtime().mpi({ runLauncherAsNode: asNode })).container("node");
      expect([env !== undefined, resources !== undefined, command]).toEqual([asNode, true, undefined]);
    },
  );

  test("a launcher that is no node gets no GPUs, and a slot for each of a worker's", () => {
    const plan = planFor(trainJob().nodes(2).gpus(2), runtime().mpi());
    expect([plan.container("launcher").resources, plan.env("launcher").OMPI_MCA_orte_set_default_slots]).toEqual([
      undefined,
      "2",
    ]);
  });

  test("under Kueue, which would charge the launcher for them, such GPUs are refused", () => {
    const job = trainJob().nodes(2).gpus(2).labels({ "kueue.x-k8s.io/queue-name": "q" });
    expect(() => planFor(job, runtime().mpi())).toThrow("spec.trainer.resourcesPerNode: Kueue would charge");
  });

  test("workers that are labelled as trainers too take the job's image, and keep sshd", () => {
    const from = runtime()
      .mpi()
      .groups(trainer().container({ command: ["sshd"], args: ["-D"] }), trainer("launcher"));
    const plan = planFor(trainJob().trainer({ image: "own", command: ["mpirun"], args: ["x"] }), from);
    expect([plan.container("node"), plan.container("launcher")]).toMatchObject([
      { image: "own", command: ["sshd"], args: ["-D"] },
      { image: "own", command: ["mpirun"], args: ["x"] },
    ]);
  });

  test("nodes are shared out among the workers' Jobs, or refused if they cannot be", () => {
    const from = () => runtime().mpi().groups(group("node").replicas(2), trainer("launcher"));
    const hosts = ["0-0", "0-1", "1-0", "1-1"].map((pod) => `job-node-${pod}.job slots=1\n`);
    expect(hostfile(planFor(trainJob().nodes(4), from()))).toEqual({ hostfile: hosts.join("") });
    expect(() => planFor(trainJob().nodes(3), from())).toThrow("replicas: is 2, and must divide the 3 pods of node");
  });

  test("speaks to Open MPI 4 and 5", () => {
    expect(
      planFor(trainJob().trainer({ numProcPerNode: 3 }), runtime().mpi({ numProcPerNode: 2 })).env("launcher"),
    ).toEqual({
      OMPI_MCA_orte_default_hostfile: "/etc/mpi/hostfile",
      OMPI_MCA_orte_keep_fqdn_hostnames: "true",
      OMPI_MCA_orte_set_default_slots: "3",
      OMPI_MCA_plm_rsh_args: "-o ConnectionAttempts=10",
      PRTE_MCA_prte_default_hostfile: "/etc/mpi/hostfile",
      PRTE_MCA_prte_keep_fqdn_hostnames: "false",
      PRTE_MCA_prte_set_default_slots: "3",
      PRTE_MCA_plm_ssh_args: "-o ConnectionAttempts=10",
    });
  });

  test("mounts the keys everywhere and the hostfile in the launcher", () => {
    const plan = planFor(trainJob(), runtime().mpi());
    const keys = { name: "mpi-ssh-auth", mountPath: "/root/.ssh" };
    expect(plan.container("node").volumeMounts).toEqual([keys]);
    expect(plan.container("launcher").volumeMounts).toEqual([keys, { name: "mpi-hostfile", mountPath: "/etc/mpi" }]);
  });

  test("needs workers for a second node", () => {
    const alone = () =>
      runtime()
        .policy({ mpi: { runLauncherAsNode: true } })
        .groups(trainer("launcher"));
    expect(planFor(trainJob().nodes(1), alone()).groups).toHaveLength(1);
    expect(() => planFor(trainJob().nodes(2), alone())).toThrow("MPI needs an entry named node");
  });

  test("the public key is the private key's point, in OpenSSH's encoding", () => {
    const { privateKey, publicKey } = generateSshKey();
    const point = createPublicKey(privateKey).export({ type: "spki", format: "der" }).subarray(-133);
    const header = Buffer.from("\0\0\0\x13ecdsa-sha2-nistp521\0\0\0\x08nistp521\0\0\0\x85", "latin1");
    expect(privateKey).toContain("EC PRIVATE KEY");
    expect(publicKey).toBe(`ecdsa-sha2-nistp521 ${Buffer.concat([header, point]).toString("base64")}\n`);
  });
});

describe("GPUs from a resource claim", () => {
  const claiming = (name: string) =>
    trainer(name)
      .pod({ resourceClaims: [{ name: "cards", resourceClaimTemplateName: "two" }] })
      .container({ resources: { requests: { cpu: 16 }, claims: [{ name: "cards" }] } });
  const of = (policy: Record<string, unknown>) =>
    runtime().policy(policy).groups(claiming("node"), claiming("launcher"));
  const template = (deviceClassName: string) =>
    new Map([
      ["ResourceClaimTemplate two", { devices: { requests: [{ name: "r", exactly: { deviceClassName, count: 2 } }] } }],
    ]);
  const cards = template("gpu.nvidia.com");

  test("count for every framework", () => {
    expect(planFor(trainJob(), of({ torch: {} }), cards).env().PET_NPROC_PER_NODE).toBe("auto");
    expect(planFor(trainJob().nodes(3), of({ xgboost: {} }), cards).env().DMLC_NUM_WORKER).toBe("6");
    expect(planFor(trainJob(), of({ mpi: {} }), cards).env("launcher").OMPI_MCA_orte_set_default_slots).toBe("2");
  });

  test("are not other devices", () => {
    expect(planFor(trainJob(), of({ torch: {} }), template("dra.net")).env().PET_NPROC_PER_NODE).toBe("16");
  });

  test("are waited for by a framework that needs their number", () => {
    expect(planFor(trainJob(), of({ torch: {} })).env().PET_NPROC_PER_NODE).toBe("auto");
    expect(() => planFor(trainJob(), of({ xgboost: {} }))).toThrow("waiting for ResourceClaimTemplate two");
  });
});

describe("torch.elasticPolicy", () => {
  const between = (minNodes: number, maxNodes: number) =>
    runtime().policy({ torch: { elasticPolicy: { minNodes, maxNodes, maxRestarts: 5 } } });

  test("has the nodes meet by rendezvous, with no fixed rank", () => {
    const plan = planFor(trainJob(), between(2, 4));
    expect([plan.group().minPods, plan.group().pods, plan.warnings]).toEqual([2, 4, []]);
    expect(plan.env()).toEqual({
      PET_NNODES: "2:4",
      PET_NPROC_PER_NODE: "1",
      PET_RDZV_BACKEND: "c10d",
      PET_RDZV_ENDPOINT: "job-node-0-0.job:29500",
      PET_RDZV_ID: "job",
      PET_MAX_RESTARTS: "5",
      TORCH_DISABLE_SHARE_RDZV_TCP_STORE: "1",
    });
  });

  test.for([
    ["numNodes is set", trainJob().nodes(1)],
    ["another scheduler", trainJob().labels({ "kueue.x-k8s.io/queue-name": "q" })],
  ] as const)("has no effect if %s", ([why, job]) => {
    const plan = planFor(job, between(2, 4));
    expect([plan.env().PET_NNODES, plan.group().minPods]).toEqual(["1", undefined]);
    expect(plan.warnings).toMatchObject([{ message: expect.stringContaining(why) }]);
  });

  test("needs a range", () => {
    expect(() => planFor(trainJob(), between(3, 2))).toThrow("elasticPolicy: has 3 to 2 nodes");
  });
});
