import { eventSubject, markerSubject, STATE_STREAM, stateSubject, statusQuestion } from "@remuda/core/events";
import {
  AITrainingJob,
  type Kind,
  lifecycleOf,
  type Manifest,
  messageOf,
  mirroredKinds,
  RayCluster,
  RayJob,
  RayService,
  readPodTemplate,
  TrainingRuntime,
  TrainJob,
} from "@remuda/core/resources";
import { type ServiceProcess, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { aiJob, replicas } from "../support/elastic.ts";
import { type RayClusterBuilder, rayCluster, rayJob, rayService, StandInRay } from "../support/ray.ts";
import { declarations } from "../support/services.ts";
import { group, runtime, trainer, trainJob } from "../support/training.ts";

const cluster = useCluster({
  nodes: [{ name: "simulated", allocatable: { "ephemeral-storage": "1Ti" } }],
  services: ["watcher", "ray", "training", "gpu", "gc"],
});
let ray: StandInRay;
beforeAll(() => {
  ray = new StandInRay(cluster.sandbox);
});

type Fields = Record<string, unknown>;

/** What a user may write on a workload of any kind. */
interface Written {
  name?: string;
  container?: Fields;
  pod?: Fields;
}

/** Manifests to create in order. The last is the workload. */
type Workload = { kind: Kind; manifests: Manifest[] };

const ofRay = {
  RayCluster: (spec: RayClusterBuilder, name = "w") => ({
    kind: RayCluster,
    manifests: [rayCluster(name).with(spec.manifest().spec).manifest()],
  }),
  RayJob: (spec: RayClusterBuilder, name = "w", fields: Fields = {}) => ({
    kind: RayJob,
    manifests: [rayJob(name).mode("HTTPMode").cluster(spec).with(fields).manifest()],
  }),
  RayService: (spec: RayClusterBuilder, name = "w", fields: Fields = {}) => ({
    kind: RayService,
    manifests: [rayService(name).cluster(spec).with(fields).manifest()],
  }),
};
const training = (job = trainJob("w"), template = runtime()) => ({
  kind: TrainJob,
  manifests: [template.build(), job.using(template).build()],
});
const elastic = (role = replicas(1), name = "w") => ({
  kind: AITrainingJob,
  manifests: [aiJob(name).role("worker", role).build()],
});

/** Each makes a workload of one pod. */
const makers = {
  RayCluster: ({ name, ...head }) => ofRay.RayCluster(rayCluster().head(head), name),
  RayJob: ({ name, ...head }) => ofRay.RayJob(rayCluster().head(head), name),
  RayService: ({ name, ...head }) => ofRay.RayService(rayCluster().head(head), name),
  TrainJob: ({ name = "w", container: { resources, ...container } = {}, pod = {} }) =>
    training(
      trainJob(name).trainer({ ...container, resourcesPerNode: resources }),
      runtime().groups(trainer().pod(pod)),
    ),
  TrainingRuntime: ({ name = "w", container = {}, pod = {} }) =>
    training(trainJob(name), runtime().groups(trainer().container(container).pod(pod))),
  AITrainingJob: ({ name, container = {}, pod = {} }) => elastic(replicas(1).container(container).pod(pod), name),
} satisfies Record<string, (written: Written) => Workload>;
const KINDS = ["RayCluster", "RayJob", "RayService", "TrainJob", "AITrainingJob"] as const;
const PLACES = [...KINDS, "TrainingRuntime"] as const;

async function submit({ kind, manifests }: Workload, into?: string) {
  const namespace = into ?? (await cluster.namespace());
  for (const manifest of manifests) {
    const client = cluster.kube.client(manifest.kind === kind.kind ? kind : TrainingRuntime);
    await client.create({ ...manifest, metadata: { ...manifest.metadata, namespace } });
  }
  return { kind, namespace, name: manifests.at(-1)!.metadata.name };
}

function reaches(ref: Awaited<ReturnType<typeof submit>>, wanted: RegExp) {
  const look = async () => {
    const { phase, reason, message = "" } = lifecycleOf(await cluster.get(ref.kind, ref)) ?? {};
    const summary = `${phase} ${reason}: ${message}`;
    if (wanted.test(summary)) return summary;
    throw new Error(summary);
  };
  return waitFor(`${ref.kind.kind} to say ${wanted}`, look, { timeoutMs: 50_000, everyMs: 300 });
}

/** The workload's one pod, once the workload runs. */
async function runs(workload: Workload, into?: string) {
  const ref = await submit(workload, into);
  await reaches(ref, /^Running /);
  const [pod] = await cluster.pods(ref.namespace);
  const { spec } = readPodTemplate(pod, "pod");
  return { ...ref, spec, main: spec.containers[0]! };
}

/** The API server or the workload's status names the field, and no pod is made. */
async function isRefused(workload: Workload, field: RegExp, into?: string) {
  const namespace = into ?? (await cluster.namespace());
  await submit(workload, namespace).then(
    (ref) => reaches(ref, field),
    (error) => expect(messageOf(error)).toMatch(field),
  );
  expect(await cluster.pods(namespace)).toEqual([]);
}

const TEXT = "a  b; `id` $(HOME) $$ 'c' \"d\" \\n\r\n\t数据 данные بيانات 🐎 \u2028 e\u0301 ";

describe.concurrent("a manifest as people write it", () => {
  test.for(PLACES)("%s takes any quantity, null for absent and limits alone, and keeps text", async (place) => {
    const container = {
      // Only in a block that a CRD leaves open does the API server let a fraction through unquoted.
      resources: {
        limits: { cpu: place === "TrainJob" ? "0.5" : 0.5, memory: "1.5Gi", "ephemeral-storage": "1e3" },
        requests: null,
      },
      args: [TEXT],
      command: null,
      env: [
        { name: "TEXT", value: TEXT, valueFrom: null },
        { name: "EMPTY", value: null },
      ],
    };
    const pod = { volumes: null, initContainers: null, nodeSelector: null, tolerations: null, affinity: null };
    const { main } = await runs(makers[place]({ container, pod }));
    const amounts = { cpu: "500m", memory: "1536Mi", "ephemeral-storage": "1e3" };
    expect(main.resources).toEqual({ limits: amounts, requests: amounts });
    expect(main.env).toEqual(expect.arrayContaining([{ name: "TEXT", value: TEXT }, { name: "EMPTY" }]));
    if (!place.startsWith("Ray")) return expect(main.args).toEqual([TEXT]);
    expect(main.args?.join()).toContain(TEXT);
    expect(main.args?.join()).toMatch(/--memory=1610612736 .*--num-cpus=1 /);
  });

  test.for(PLACES)("%s names an amount that is no quantity", (place) =>
    isRefused(makers[place]({ container: { resources: { limits: { memory: "2 GB" } } } }), /limits\.memory/),
  );

  test.for(PLACES)("%s names a variable whose value is a bare number", (place) =>
    isRefused(makers[place]({ container: { env: [{ name: "EPOCHS", value: 3 }] } }), /env\[0\]\.value/),
  );

  test("a TrainJob names a fraction that is not quoted", () =>
    isRefused(makers.TrainJob({ container: { resources: { limits: { cpu: 0.5 } } } }), /limits\.cpu/));

  test.for(KINDS)("%s names its own name when that is too long or dotted", async (kind) => {
    for (const name of ["n".repeat(253), "llama-3.1"]) await isRefused(makers[kind]({ name }), /metadata\.name/);
  });

  test.for([
    ["RayCluster", 53],
    ["RayJob", 47],
    ["RayService", 47],
    ["TrainJob", 48],
    ["AITrainingJob", 54],
  ] as const)("%s runs under a name of %i characters, and no longer", async ([kind, length]) => {
    await runs(makers[kind]({ name: "n".repeat(length) }));
    await isRefused(makers[kind]({ name: "n".repeat(length + 1) }), /metadata\.name/);
  });

  test("other scripts in annotations reach the pod", async () => {
    const annotations = { "example.com/note": TEXT };
    const { spec } = replicas(1).build().template!;
    const template = { metadata: { annotations }, spec };
    const workloads = [
      ofRay.RayJob(rayCluster().head({ template })),
      training(trainJob("w"), runtime().groups(trainer().annotated(annotations))),
      elastic(replicas(1).annotated(annotations)),
    ];
    for (const { namespace } of await Promise.all(workloads.map((workload) => runs(workload))))
      expect(await cluster.pods(namespace)).toMatchObject([{ metadata: { annotations } }]);
  });

  test("a Serve config with a byte order mark and CRLF reaches Ray", async () => {
    const serveConfigV2 =
      "\ufeffapplications:\r\n  - name: 应用\r\n    args:\r\n      prompt: |\r\n        a\r\n        b\r\n";
    const { namespace } = await runs(ofRay.RayService(rayCluster(), "w", { serveConfigV2 }));
    expect(ray.in(namespace).deployed[0]?.config).toEqual({
      applications: [{ name: "应用", args: { prompt: "a\nb\n" } }],
    });
  });

  test("invalid YAML in a Serve config is named, with its line", () =>
    isRefused(
      ofRay.RayService(rayCluster(), "w", { serveConfigV2: "applications:\r\n\t- name: a\r\n" }),
      /spec\.serveConfigV2: .*line 2/,
    ));
});

describe("input past the limits", () => {
  const HUGE = 2_000_000_000;
  const doubling = Array.from({ length: 40 }, (_, i) => `k${i + 1}: &k${i + 1} [*k${i}, *k${i}]`);
  const bomb = ["k0: &k0 x", ...doubling].join("\n");
  const manyRoles = Array.from({ length: 65 }, (_, i) => [`r${i}`, replicas(1).build()]);
  const absurd: [Workload, RegExp][] = [
    ...Object.values(ofRay).map((make): [Workload, RegExp] => [
      make(rayCluster().workers("g", HUGE, { gpus: 1 })),
      /workerGroupSpecs\[0\]\.replicas/,
    ]),
    [ofRay.RayCluster(rayCluster().workers("g", 1, { minReplicas: HUGE })), /workerGroupSpecs\[0\]\.minReplicas/],
    [ofRay.RayCluster(rayCluster().workers("g", 1, { numOfHosts: HUGE })), /workerGroupSpecs\[0\]\.numOfHosts/],
    [ofRay.RayCluster(rayCluster().head({ gpus: HUGE })), /limits\[nvidia.com\/gpu\]/],
    [ofRay.RayJob(rayCluster(), "w", { runtimeEnvYAML: bomb }), /spec\.runtimeEnvYAML: .*alias/],
    [ofRay.RayService(rayCluster(), "w", { serveConfigV2: bomb }), /spec\.serveConfigV2: .*alias/],
    [ofRay.RayJob(rayCluster(), "w", { runtimeEnvYAML: `a: b\n${"]".repeat(50_000)}` }), /runtimeEnvYAML: .*line 2/],
    [training(trainJob("w").nodes(HUGE)), /spec\.trainer\.numNodes/],
    [training(trainJob("w").nodes(100_000).gpus(1)), /replicatedJobs\[0\].*at most 4096 pods/],
    [training(trainJob("w").gpus(HUGE)), /limits\[nvidia.com\/gpu\]/],
    [training(trainJob("w"), runtime().policy({ torch: {}, numNodes: HUGE })), /mlPolicy\.numNodes/],
    [training(trainJob("w"), runtime().groups(trainer(), group("a").replicas(HUGE))), /replicatedJobs/],
    [training(trainJob("w"), runtime().groups(trainer(), group("a").job({ parallelism: HUGE }))), /replicatedJobs/],
    [elastic(replicas(HUGE)), /worker\.replicas/],
    [elastic(replicas(1).elastic("Auto", 1, HUGE)), /worker\.maxReplicas/],
    [elastic(replicas(1).gpus(HUGE)), /limits\[nvidia.com\/gpu\]/],
    [
      {
        kind: AITrainingJob,
        manifests: [
          aiJob("w")
            .with({ replicaSpecs: Object.fromEntries(manyRoles) })
            .build(),
        ],
      },
      /spec\.replicaSpecs: .*at most 64/,
    ],
  ];

  test("is refused by name while other workloads start, and takes little time and memory", async () => {
    // Processor time bounds how long a service can have held up other work, however busy the machine is.
    const seconds = (service: ServiceProcess) => service.metric("process_cpu_seconds_total");
    const before = await Promise.all(cluster.processes.map(seconds));
    const namespaces = await Promise.all(absurd.map(() => cluster.namespace()));
    const spec = { namespaces, guaranteed: HUGE };
    await cluster.sandbox.apply({ apiVersion: "remuda.dev/v1alpha1", kind: "GpuQueue", metadata: { name: "q" }, spec });
    const results = await Promise.allSettled([
      ...absurd.map(([workload, field], i) => isRefused(workload, field, namespaces[i])),
      ...KINDS.map((kind) => runs(makers[kind]({}))),
    ]);
    expect(results.flatMap((result) => (result.status === "rejected" ? messageOf(result.reason) : []))).toEqual([]);
    for (const [i, service] of cluster.processes.entries()) {
      expect((await seconds(service)) - before[i]!, service.name).toBeLessThan(5);
      const mebibytes = (await service.metric("process_resident_memory_bytes")) / 2 ** 20;
      expect(mebibytes, service.name).toBeGreaterThan(0);
      expect(mebibytes, service.name).toBeLessThan(400);
    }
  });
});

describe.concurrent("an object of the largest size", () => {
  const ETCD_LIMIT = 1.5 * 2 ** 20;
  const ROOM_FOR_THE_REST = 24 * 1024;
  const filled = (bytes: number) => ({ container: { env: [{ name: "BULK", value: "x".repeat(bytes) }] } });

  test("is within 24 KiB of what the API server refuses", async () => {
    await expect(submit(makers.RayCluster(filled(ETCD_LIMIT)))).rejects.toThrow(/too large/);
  });

  test("is refused by name as a runtime, of which a job keeps a copy in a ConfigMap", () =>
    isRefused(makers.TrainingRuntime(filled(2 ** 20)), /TrainingRuntime runtime: spec: .* may have 1048576/));

  test.for(KINDS)("is mirrored as a stub, and runs: %s", async (kind, { expect }) => {
    const written = filled(ETCD_LIMIT - ROOM_FOR_THE_REST);
    const ref = await runs(makers[kind](written));
    expect(ref.main.env?.find(({ name }) => name === "BULK")?.value?.length).toBe(ETCD_LIMIT - ROOM_FOR_THE_REST);
    const { streams } = await cluster.connect("admin-state");
    const last_by_subj = stateSubject(ref.kind.plural, ref);
    expect((await streams.streams.getMessage(STATE_STREAM, { last_by_subj })).json()).toMatchObject({ is: "stub" });
    await expect.poll(() => cluster.eventTypes({ ...ref, kind })).toContain("running");
  });
});

describe("a malformed message", () => {
  const JUNK = ["{", "null", '{"is":"object","object":{"metadata":7}}', Buffer.from([0xff, 0xfe, 0])];
  const junk = (i: number) => JUNK[i % JUNK.length];
  const junkSubject = ({ plural, namespaced }: Kind) =>
    stateSubject(plural, { namespace: namespaced ? "default" : undefined, name: "junk" });

  test("on any subject is counted by each service that reads it, and work goes on", async () => {
    const [state, events] = [await cluster.connect("admin-state"), await cluster.connect("admin-events")];
    const counted = (i: number) => cluster.processes[i]!.metric("remuda_malformed_messages_total");
    const counts = async () =>
      Object.fromEntries(await Promise.all(cluster.processes.map(async ({ name }, i) => [name, await counted(i)])));
    expect(await counts()).toEqual({ watcher: 0, ray: 0, training: 0, gpu: 0, gc: 0 });

    for (const [i, kind] of mirroredKinds.entries()) await state.jetstream.publish(junkSubject(kind), junk(i));
    await events.jetstream.publish(eventSubject("TrainJob", { namespace: "default", name: "junk" }, "deleted"), "{");
    const expected: Record<string, number> = {};
    for (const { service, consumesState = [], consumesEvents = [], answers = [] } of declarations) {
      const questions = [statusQuestion(service), ...answers];
      for (const { subject } of questions) await cluster.bus.nats.request(subject, "{", { timeout: 20_000 });
      expected[service] = consumesState.length + consumesEvents.length + questions.length;
    }
    await expect.poll(counts, { interval: 300 }).toEqual(expected);

    // The watcher finds its markers overwritten, and reads the mirror back.
    for (const [i, { plural }] of mirroredKinds.entries())
      await state.jetstream.publish(markerSubject(plural), junk(i));
    await expect.poll(async () => (await counts()).watcher, { interval: 300 }).toBeGreaterThan(mirroredKinds.length);
    await Promise.all(KINDS.map((kind) => runs(makers[kind]({}))));
    expect(cluster.processes.filter(({ daemon }) => !daemon.running)).toEqual([]);
  });
});
