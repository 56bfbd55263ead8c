import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { podNameStem } from "../names.ts";
import { rayCluster, settingsOf } from "../ray.fixture.ts";
import { desiredCluster } from "./desired.ts";
import { headService } from "./services.ts";
import { specHash } from "./spec-hash.ts";

type Builder = ReturnType<typeof rayCluster>;
const drawn = (builder: Builder, environment = {}) => desiredCluster(builder.stored(), settingsOf(environment));
const limits = (amounts: object) => ({ container: { resources: { limits: amounts } } });
const env = (name: string) => ({ container: { env: [{ name, value: "1" }] } });

describe("the command", () => {
  /** The words that a real shell passes to `ray`. */
  function words(options: Parameters<Builder["head"]>[0]) {
    const script = drawn(rayCluster().head(options)).head.final.spec.containers[0]?.args?.[0];
    const prelude = 'ulimit() { :; }; ray() { printf "%s\\n" "$@"; };';
    return execFileSync("bash", ["-c", prelude + script], { encoding: "utf8" }).split("\n");
  }

  test.for<[Parameters<typeof words>[0], string]>([
    [limits({ cpu: "500m" }), "--num-cpus=1"],
    [{ container: { resources: { requests: { cpu: 2.5 } } } }, "--num-cpus=3"],
    [limits({ memory: "1.5Gi" }), "--memory=1610612736"],
    [limits({ memory: "1e3" }), "--memory=1000"],
    [limits({ "amd.com/gpu": 0, "nvidia.com/mig-1g.5gb": 2 }), "--num-gpus=2"],
    [
      { ...limits({ "google.com/tpu": 4 }), rayStartParams: { resources: '"{\\"a\\": 1}"' } },
      '--resources={"TPU":4,"a":1}',
    ],
    [{ rayStartParams: { resources: '{"a": 1}' } }, '--resources={"a": 1}'],
    [{ ...limits({ cpu: 8 }), resources: { CPU: "2" } }, "--num-cpus=2"],
    [{ resources: { "it's": "500m" } }, `--resources={"it's":0.5}`],
    [{ labels: { b: "2", a: "1" } }, "--labels=a=1,b=2"],
    [{ rayStartParams: { "include-dashboard": "false" } }, "--include-dashboard=false"],
    [{ rayStartParams: { block: "false", verbose: "TRUE" } }, "--verbose"],
    [{ container: { args: ["echo first\n"] } }, "first"],
  ])("of %j has %s", ([options, word]) => {
    expect(words(options)).toEqual(expect.arrayContaining([word, "--block"]));
  });

  test("that starts Ray itself is left alone", () => {
    const container = { command: ["sh", "-c"], args: ["ray start --head"] };
    expect(drawn(rayCluster().head({ container })).head.final.spec.containers[0]).toMatchObject(container);
  });
});

test("settings shape the pods", () => {
  const defaults = { labels: { team: "a" }, env: [{ name: "A", value: "b" }], workerSidecars: [{ name: "logs" }] };
  const { workers } = drawn(rayCluster().workers("cpu", 1), {
    RAY_POD_DEFAULTS: JSON.stringify(defaults),
    ENABLE_INIT_CONTAINER_INJECTION: "false",
    ENABLE_PROBES_INJECTION: "false",
    ENABLE_LOGIN_SHELL: "true",
    CLUSTER_DOMAIN: "corp",
  });
  const { metadata, spec } = workers[0]!.final;
  expect([metadata?.labels?.team, spec.initContainers, spec.containers[0]?.livenessProbe]).toEqual([
    "a",
    undefined,
    undefined,
  ]);
  expect(spec.containers).toMatchObject([{ command: ["/bin/bash", "-cl", "--"] }, { name: "logs" }]);
  expect(spec.containers[0]?.env).toEqual(
    expect.arrayContaining([...defaults.env, { name: "FQ_RAY_IP", value: "cluster-head-svc.test.svc.corp" }]),
  );
});

test("a headService keeps its own ports, and gets no second of a name or number", () => {
  const own = { metadata: { name: "mine" }, spec: { type: "NodePort", ports: [{ name: "dashboard", port: 80 }] } };
  const cluster = rayCluster().head({ headService: own }).stored();
  const { metadata, spec } = headService(cluster, desiredCluster(cluster, settingsOf()), undefined, settingsOf());
  expect([metadata.name, spec.clusterIP, spec.ports?.map(({ port }) => port)]).toEqual([
    "mine",
    undefined,
    [80, 10_001, 6379, 8080, 8000],
  ]);
});

test("counts stay within int32", () => {
  const { demand } = drawn(rayCluster().workers("a", 1, { numOfHosts: 4 }).workers("b", 1));
  expect(demand).toMatchObject({ desiredWorkerReplicas: 5, maxWorkerReplicas: 2 ** 31 - 1 });
});

test.for([
  ["GPU_a.b", "c-gpu-a.b-worker"],
  [`${"x".repeat(47)}.y`, `c-${"x".repeat(47)}--worker`],
] as const)("the pods of group %s have a valid name", ([group, stem]) => {
  expect(podNameStem("c", group)).toBe(stem);
});

const REDIS = { gcsFaultToleranceOptions: { redisAddress: "redis" } };
test.for<[string, Builder]>([
  ["metadata.name", rayCluster("a.b")],
  ["metadata.name", rayCluster("a".repeat(54))],
  ["spec.tlsOptions", rayCluster().with({ tlsOptions: { enabled: true } })],
  ["spec.networkPolicy", rayCluster().with({ networkPolicy: {} })],
  ["spec.historyServerOptions", rayCluster().with({ historyServerOptions: {} })],
  ["spec.gcsFaultToleranceOptions.backend", rayCluster().with({ gcsFaultToleranceOptions: { backend: "rocksdb" } })],
  ["spec.headGroupSpec.template.spec.containers", rayCluster().head({ pod: { containers: [] } })],
  ["spec.headGroupSpec.template.spec.containers[0].resources.limits.cpu", rayCluster().head(limits({ cpu: "two" }))],
  ["spec.headGroupSpec.rayStartParams.labels", rayCluster().head({ rayStartParams: { labels: "a=b" } })],
  [
    "spec.headGroupSpec.rayStartParams.memory",
    rayCluster().head({ rayStartParams: { memory: "1" }, resources: { CPU: "1" } }),
  ],
  [
    "spec.headGroupSpec.template.metadata.lables",
    rayCluster().head({ template: { metadata: { lables: {} }, spec: { containers: [{ name: "a" }] } } }),
  ],
  ["spec.headGroupSpec.headService.type", rayCluster().head({ headService: { type: "NodePort" } })],
  ["spec.headGroupSpec.labels.a", rayCluster().head({ labels: { a: "b; c" } })],
  ["spec.headGroupSpec.headService.spec.ports[0].port", rayCluster().head({ headService: { spec: { ports: [{}] } } })],
  ["spec.workerGroupSpecs[1].groupName", rayCluster().workers("a", 1).workers("a", 1)],
  ["spec.workerGroupSpecs[0].minReplicas", rayCluster().workers("a", 1, { minReplicas: 2, maxReplicas: 1 })],
  ["spec.workerGroupSpecs[0].replicas", rayCluster().workers("a", 101, { numOfHosts: 100 })],
  ["spec.workerGroupSpecs[0].suspend", rayCluster().autoscaled().workers("a", 1, { suspend: true })],
  ["spec.workerGroupSpecs[0].idleTimeoutSeconds", rayCluster().autoscaled().workers("a", 1, { idleTimeoutSeconds: 5 })],
  ["spec.workerGroupSpecs[0].priority", rayCluster().autoscaled({ version: "v2" }).workers("a", 1, { priority: 1 })],
  [
    "spec.headGroupSpec.template.spec.restartPolicy",
    rayCluster()
      .autoscaled({ version: "v2" })
      .head({ pod: { restartPolicy: "Always" } }),
  ],
  ["spec.autoscalerOptions.version", rayCluster().autoscaled({ version: "v1" }).head(env("RAY_enable_autoscaler_v2"))],
  ["spec.autoscalerOptions.env[0].name", rayCluster().autoscaled({ env: [{ value: "1" }] })],
  ["spec.headGroupSpec.template.spec.containers[0].env", rayCluster().head(env("RAY_REDIS_ADDRESS"))],
  ["metadata.annotations[ray.io/ft-enabled]", rayCluster().with(REDIS).annotated({ "ray.io/ft-enabled": "true" })],
  ["spec.authOptions", rayCluster().with({ authOptions: {}, rayVersion: "2.9.0" })],
  ["spec.authOptions.enableK8sTokenAuth", rayCluster().with({ authOptions: { enableK8sTokenAuth: true } })],
])("a problem in %s is refused by that name", ([field, builder]) => {
  expect(() => drawn(builder)).toThrow(expect.objectContaining({ name: "InvalidSpec", field }));
});

describe("the hash", () => {
  const hashOf = (options: Parameters<Builder["head"]>[0]) =>
    specHash(rayCluster().workers("a", 1, options).stored().spec);
  const container = { ports: [{ containerPort: 1 }], resources: { limits: { cpu: 0.5, memory: "1024Mi" } } };

  test("is what earlier releases stored, or HASH_VERSION must change with it", () => {
    expect(hashOf({ container })).toMatchInlineSnapshot(`"ffd825e6cbd85a6e717681f92639dd7d"`);
  });

  test("is the same after a Go client, KubeRay's CRD, the autoscaler and Kueue have had the spec", () => {
    const rewritten = {
      ports: [{ containerPort: 1, protocol: "TCP" }],
      resources: { limits: { cpu: "500m", memory: "1Gi" } },
      env: null,
    };
    const scaled = { replicas: 7, maxReplicas: 9, scaleStrategy: { workersToDelete: ["x"] }, rayStartParams: {} };
    expect(hashOf({ container: rewritten, pod: { tolerations: [{ key: "a" }] }, ...scaled })).toBe(
      hashOf({ container }),
    );
  });

  test.for([{ container: { image: "newer" } }, { numOfHosts: 2 }, { pod: { automountServiceAccountToken: false } }])(
    "changes with %j",
    (options) => expect(hashOf(options)).not.toBe(hashOf({})),
  );
});
