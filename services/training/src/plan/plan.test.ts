import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { jobManifest, serviceManifest } from "../engine/manifests.ts";
import { outlineOf } from "../template/outline.ts";
import { group, initializer, planFor, podPatch, runtime, trainer, trainJob } from "./plan.fixture.ts";
import { planOf } from "./plan.ts";

const GPU = "nvidia.com/gpu";
const withResources = (resources: object) => runtime().groups(trainer().container({ resources }));

describe("resources", () => {
  test.for([
    [
      "keep what the job does not name",
      { limits: { cpu: 8, memory: "32Gi" } },
      { limits: { [GPU]: 4 } },
      { limits: { cpu: 8, memory: "32Gi", [GPU]: 4 } },
    ],
    [
      "keep claims",
      { claims: [{ name: "a" }] },
      { claims: [{ name: "b" }], requests: { cpu: 1 } },
      { claims: [{ name: "a" }, { name: "b" }], requests: { cpu: 1 } },
    ],
    [
      "keep a device's request equal to its limit",
      { requests: { [GPU]: 1 }, limits: { [GPU]: 1 } },
      { limits: { [GPU]: 4 } },
      { requests: { [GPU]: 4 }, limits: { [GPU]: 4 } },
    ],
    [
      "raise a limit that the job's request passes",
      { limits: { cpu: "500m", memory: "8Gi" } },
      { requests: { cpu: 2, memory: "1.5Gi" } },
      { requests: { cpu: 2, memory: "1.5Gi" }, limits: { cpu: 2, memory: "8Gi" } },
    ],
    [
      "lower a request that passes the job's limit",
      { requests: { cpu: 8 } },
      { limits: { cpu: "1e0" } },
      { requests: { cpu: "1e0" }, limits: { cpu: "1e0" } },
    ],
  ] as const)("%s", ([, base, resourcesPerNode, merged]) => {
    expect(planFor(trainJob().trainer({ resourcesPerNode }), withResources(base)).container().resources).toEqual(
      merged,
    );
  });

  test("apply to a runtime with no mlPolicy", () => {
    const plan = planFor(trainJob().nodes(3).gpus(2), runtime().policy());
    expect([plan.group().pods, plan.container().resources, plan.env()]).toEqual([3, { limits: { [GPU]: 2 } }, {}]);
  });
});

test.for([
  ["parallelism, with no mlPolicy", undefined, trainJob(), 5],
  ["1, with an mlPolicy that gives none", {}, trainJob(), 1],
  ["the runtime's numNodes", { numNodes: 3 }, trainJob(), 3],
  ["the job's numNodes", { numNodes: 3 }, trainJob().nodes(2), 2],
] as const)("the trainer's size is %s", ([, policy, job, pods]) => {
  expect(
    planFor(
      job,
      runtime()
        .policy(policy)
        .groups(trainer().job({ parallelism: 5 })),
    ).group().pods,
  ).toBe(pods);
});

test("image, command and args each replace the runtime's by themselves, and env merges by name", () => {
  const env = [
    { name: "A", valueFrom: { secretKeyRef: { name: "s", key: "k" } } },
    { name: "B", value: "kept" },
  ];
  const from = runtime()
    .policy()
    .groups(trainer().container({ command: ["old"], args: ["kept"], env }));
  expect(
    planFor(trainJob().trainer({ command: ["new"], env: [{ name: "A", value: "plain" }] }), from).container(),
  ).toEqual({
    name: "node",
    image: "busybox:1.36",
    command: ["new"],
    args: ["kept"],
    env: [
      { name: "A", value: "plain" },
      { name: "B", value: "kept" },
    ],
  });
});

test("a user's text arrives unchanged, and the runtime is not modified", () => {
  const from = runtime().stored();
  const before = structuredClone(from);
  const text = fc.string({ unit: "binary" });
  const property = fc.property(fc.array(text), text, (args, value) => {
    const job = trainJob()
      .gpus(1)
      .trainer({ args, env: [{ name: "X", value }] })
      .patch("node", { nodeSelector: { [value]: "x" } });
    const [node] = planOf(job.stored(), outlineOf(from)).groups[0]!.pod.spec.containers;
    expect([node?.args, node?.env?.at(-1)?.value]).toEqual([args, value]);
  });
  fc.assert(property, { seed: 4 });
  expect(from).toEqual(before);
});

test("an initializer gets its URI, then its own variables, and its Secret after the runtime's", () => {
  const from = runtime().groups(
    initializer("model").container({ envFrom: [{ prefix: "A" }], env: [{ name: "STORAGE_URI", value: "hf://old" }] }),
    trainer(),
  );
  const model = { storageUri: "hf://new", env: [{ name: "X", value: "1" }], secretRef: { name: "token" } };
  const plan = planFor(trainJob().spec({ initializer: { model } }), from);
  expect(plan.env("model-initializer")).toEqual({ STORAGE_URI: "hf://new", X: "1" });
  expect(plan.container("model-initializer").envFrom).toEqual([{ prefix: "A" }, { secretRef: { name: "token" } }]);
});

describe("overrides", () => {
  const from = () =>
    runtime().groups(
      trainer()
        .container({
          volumeMounts: [
            { name: "old", mountPath: "/data" },
            { name: "old", mountPath: "/kept" },
          ],
        })
        .pod({
          nodeSelector: { a: "runtime", b: "runtime" },
          tolerations: [{ key: "old" }],
          volumes: [{ name: "old", emptyDir: {} }],
          initContainers: [{ name: "init", image: "i", env: null }],
        }),
    );
  const spec = {
    serviceAccountName: "mine",
    nodeSelector: { a: "job" },
    tolerations: [{ key: "new" }],
    volumes: [
      { name: "old", hostPath: { path: "/x" } },
      { name: "new", emptyDir: {} },
    ],
    containers: [{ name: "node", volumeMounts: [{ name: "new", mountPath: "/data" }] }],
    initContainers: [{ name: "init", env: [{ name: "A", value: "1" }] }],
  };
  const targetJobs = [{ name: "node" }];

  test.for([
    ["podSpecOverrides", [{ targetJobs, ...spec }]],
    ["podTemplateOverrides", [{ targetJobs, spec }]],
    ["runtimePatches", [podPatch("node", spec)]],
  ] as const)("%s merge maps by key and lists by name, and replace tolerations", ([field, value]) => {
    const { containers, ...pod } = planFor(trainJob().spec({ [field]: value }), from()).group().pod.spec;
    expect(pod).toEqual({
      serviceAccountName: "mine",
      nodeSelector: { a: "job", b: "runtime" },
      tolerations: spec.tolerations,
      volumes: spec.volumes,
      initContainers: [{ name: "init", image: "i", env: [{ name: "A", value: "1" }] }],
    });
    expect(containers[0]?.volumeMounts).toEqual([
      { name: "new", mountPath: "/data" },
      { name: "old", mountPath: "/kept" },
    ]);
  });

  test("later entries win", () => {
    const runtimePatches = ["first", "second"].map((a) =>
      podPatch("node", { nodeSelector: { a } }, `example.com/${a}`),
    );
    expect(planFor(trainJob().spec({ runtimePatches }), from()).group().pod.spec.nodeSelector?.a).toBe("second");
  });

  test("labels reach the Job or pod that they are aimed at, and the template's reach neither", () => {
    const labelled = (name: string) => ({ labels: { [name]: "yes" } });
    const replicatedJobs = [
      { name: "node", template: { metadata: labelled("job"), spec: { template: { metadata: labelled("pod") } } } },
    ];
    const trainingRuntimeSpec = { template: { metadata: labelled("set"), spec: { replicatedJobs } } };
    const { job, pod } = planFor(
      trainJob().spec({ ...labelled("old"), runtimePatches: [{ manager: "a/b", trainingRuntimeSpec }] }),
      from(),
    ).group();
    expect(
      [job, pod].map(({ metadata }) => Object.keys(metadata?.labels ?? {}).filter((key) => !key.includes("/"))),
    ).toEqual([["job"], ["pod"]]);
  });
});

describe("pod groups", () => {
  test("count the final pods", () => {
    const job = trainJob()
      .nodes(4)
      .trainer({ resourcesPerNode: { requests: { cpu: "1500m", memory: "2Gi" }, limits: { [GPU]: 2 } } });
    const from = runtime()
      .podGroups({ volcano: {} })
      .groups(trainer().pod({ priorityClassName: "high" }));
    const plan = planFor(job.spec({ annotations: { "scheduling.volcano.sh/queue-name": "q" } }), from);
    expect(plan.objects).toEqual([
      {
        metadata: { name: "job" },
        spec: {
          minMember: 4,
          minResources: { cpu: "6", memory: "8Gi", [GPU]: "8" },
          queue: "q",
          priorityClassName: "high",
        },
      },
    ]);
    expect(plan.group().pod.metadata?.annotations).toEqual({ "scheduling.k8s.io/group-name": "job" });
  });

  test("gang only pods that start together", () => {
    const from = runtime()
      .podGroups({ coscheduling: {} })
      .groups(initializer(), initializer("model"), trainer().after("model-initializer"));
    const plan = planFor(trainJob().nodes(3), from);
    expect(plan.objects).toMatchObject([
      { metadata: { name: "job-dataset-initializer" }, spec: { minMember: 2 } },
      { metadata: { name: "job" }, spec: { minMember: 3, scheduleTimeoutSeconds: 60 } },
    ]);
    expect(plan.groups.map(({ pod }) => pod.metadata?.labels?.["scheduling.x-k8s.io/pod-group"])).toEqual([
      "job-dataset-initializer",
      "job-dataset-initializer",
      "job",
    ]);
  });

  test("a topology needs no tier", () => {
    expect(
      planFor(trainJob(), runtime().podGroups({ volcano: { networkTopology: { mode: "soft" } } })).objects,
    ).toMatchObject([{ spec: { networkTopology: { mode: "soft", highestTierAllowed: 1 } } }]);
  });
});

describe("manifests", () => {
  test("number Jobs across groups as JobSet does", () => {
    const from = runtime()
      .groups(group("a").replicas(2), group("b").replicas(3).job({ parallelism: 2 }))
      .template({ coordinator: { replicatedJob: "b", jobIndex: 1 } });
    const plan = planFor(trainJob(), from);
    const { metadata } = jobManifest(trainJob().stored({ restarts: 2, attempt: 5 }), plan, plan.group("b"), 1);
    const labels = Object.entries(metadata.labels ?? {}).map(([key, value]) => [
      key.replace("jobset.sigs.k8s.io/", ""),
      value,
    ]);
    expect([metadata.name, metadata.annotations?.["remuda.dev/attempt"]]).toEqual(["job-b-1", "5"]);
    expect(Object.fromEntries(labels)).toEqual({
      "job-restart-attempt": "0",
      "jobset-name": "job",
      "jobset-uid": "uid-job",
      "replicatedjob-name": "b",
      "replicatedjob-replicas": "3",
      "global-replicas": "5",
      "job-index": "1",
      "job-global-index": "3",
      "job-key": expect.stringMatching(/^[0-9a-f]{40}$/),
      "group-name": "default",
      "group-replicas": "5",
      "job-group-index": "3",
      "restart-attempt": "2",
      coordinator: "job-b-1-0.job",
    });
  });

  test("have no Service and no subdomain when DNS names are off", () => {
    const plan = planFor(trainJob(), runtime().template({ network: { enableDNSHostnames: false } }));
    expect(serviceManifest(trainJob().stored(), plan)).toBeUndefined();
    expect(jobManifest(trainJob().stored(), plan, plan.group(), 0).spec).not.toHaveProperty("template.spec.subdomain");
  });
});

test.for([
  [runtime().label("support", "deprecated"), "is marked as deprecated"],
  [runtime().policy({ torch: { elasticPolicy: { minNodes: 1 } } }), "elasticPolicy has no effect"],
  [runtime().groups(group("node")), "spec.trainer has no pods"],
] as const)("warns: $1", ([from, text]) => {
  expect(planFor(trainJob().nodes(1), from).warnings).toMatchObject([{ message: expect.stringContaining(text) }]);
});

const EXCLUSIVE = { "alpha.jobset.sigs.k8s.io/exclusive-topology": "a rack" };
const claimed = (metadata: object) => runtime().template({ volumeClaimPolicies: [{ templates: [{ metadata }] }] });

test.for([
  [
    'exclusive-topology]: is "a rack", and must be the key of a node label',
    trainJob().spec({ annotations: EXCLUSIVE }),
    runtime(),
  ],
  [
    "replicatedJobs[0].replicas: may be at most 1024 with RestartJob",
    trainJob(),
    runtime().groups(group("a").replicas(1025)).restarts(1, { action: "RestartJob" }),
  ],
  [
    "backoffLimit: must be 2147483647 with restartStrategy InPlaceRestart",
    trainJob(),
    runtime().template({ failurePolicy: { restartStrategy: "InPlaceRestart" } }),
  ],
  ["spec.template.spec.managedBy: is not supported", trainJob(), runtime().template({ managedBy: "example.com/x" })],
  ["replicatedJobs: needs at least one entry", trainJob(), runtime().groups()],
  ["replicatedJobs[0].replicas: is 2, and must be 1", trainJob(), runtime().groups(trainer().replicas(2))],
  ["replicatedJobs: make 2000000000 Jobs", trainJob(), runtime().groups(group("a").replicas(2e9))],
  ["replicatedJobs: make 200000 pods", trainJob(), runtime().groups(group("a").replicas(2).job({ parallelism: 1e5 }))],
  ['replicatedJobs[0].name: "A_b" must', trainJob(), runtime().groups(group("A_b"))],
  ['limits.memory: "lots" is not a quantity', trainJob(), withResources({ limits: { memory: "lots" } })],
  ["dependsOn: b is not among the earlier entries", trainJob(), runtime().groups(group("a").after("b"), group("b"))],
  [
    "targetReplicatedJobs: the runtime has no replicated job x, only node",
    trainJob(),
    runtime().template({ successPolicy: { operator: "All", targetReplicatedJobs: ["x"] } }),
  ],
  [
    "onJobFailureReasons: Oops is not one of",
    trainJob(),
    runtime().restarts(1, { action: "FailJobSet", onJobFailureReasons: ["Oops"] }),
  ],
  [
    "onJobFailureMessagePatterns: ",
    trainJob(),
    runtime().restarts(1, { action: "FailJobSet", onJobFailureMessagePatterns: ["("] }),
  ],
  [
    "coordinator: node has no pod 1 in Job 0",
    trainJob(),
    runtime().template({ coordinator: { replicatedJob: "node", podIndex: 1 } }),
  ],
  ["metadata.name: no container mounts data", trainJob(), claimed({ name: "data" })],
  ["metadata.namespace: must be absent", trainJob(), claimed({ name: "data", namespace: "other" })],
  [
    "metadata.name: may have at most 33 characters",
    trainJob("a".repeat(34)),
    runtime().groups(initializer(), trainer()),
  ],
  ["metadata.name: may have at most 47 characters", trainJob("a".repeat(48)).nodes(11), runtime()],
  ["spec.trainer.numNodes: is 0", trainJob().nodes(0), runtime()],
  ["spec.trainer.env[0].value: ", trainJob().trainer({ env: [{ name: "A", value: 1 }] }), runtime()],
  [
    "spec.initializer.model: the runtime needs",
    trainJob().spec({ initializer: { model: {} } }),
    runtime().groups(initializer(), trainer()),
  ],
  ["replicatedJobs[0]: the runtime has no replicated job x", trainJob().patch("x", {}), runtime()],
  [
    "containers[0]: node has no side among its containers (node)",
    trainJob().patch("node", { containers: [{ name: "side" }] }),
    runtime(),
  ],
  [
    "set the variables of node in spec.trainer.env",
    trainJob().patch("node", { containers: [{ name: "node", env: [{ name: "A" }] }] }),
    runtime(),
  ],
  [
    "queue-name: must name a queue",
    trainJob().spec({ annotations: { "scheduling.volcano.sh/queue-name": "" } }),
    runtime().podGroups({ volcano: {} }),
  ],
] as const)("refuses with %s", ([text, job, from]) => {
  expect(() => planFor(job, from)).toThrow(
    expect.objectContaining({ name: "InvalidSpec", message: expect.stringContaining(text) }),
  );
});
