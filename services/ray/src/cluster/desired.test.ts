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

const HEAD_POD = "spec.headGroupSpec.template.spec";
const COLLECTOR = "spec.historyServerOptions.collectorOptions";
const TLS = { tlsOptions: { enabled: true } };
const GCS = [
  { name: "STORAGE_BACKEND", value: "gcs" },
  { name: "GCS_BUCKET", value: "history" },
];
const collecting = (options = {}) =>
  rayCluster().with({ historyServerOptions: { collectorOptions: { image: "collector", env: GCS, ...options } } });
const rocksDb = (options = {}) => rayCluster().with({ gcsFaultToleranceOptions: { backend: "rocksdb", ...options } });
const draining = (seconds: string, lifecycle?: object) =>
  rayCluster().workers("cpu", 1, { container: { lifecycle } }).annotated({ "remuda.dev/drain-seconds": seconds });

test("each pod's collector shares Ray's logs and token, and is sent its events", () => {
  const { head, workers } = drawn(collecting().workers("cpu", 1).autoscaled().with({ authOptions: {} }));
  for (const [{ final }, role] of [
    [head, "Head"],
    [workers[0]!, "Worker"],
  ] as const) {
    const [ray, collector] = [final.spec.containers[0]!, final.spec.containers.at(-1)!];
    expect(collector).toMatchObject({ name: "ray-history-collector", image: "collector" });
    expect(collector.env).toEqual(
      expect.arrayContaining([{ name: "RAY_ROLE", value: role }, { name: "RAY_AUTH_MODE", value: "token" }, ...GCS]),
    );
    expect(ray.env).toContainEqual({
      name: "RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR",
      value: "http://localhost:8084/v1/events",
    });
    for (const each of [ray, collector])
      expect(each.volumeMounts).toContainEqual({ name: "ray-logs", mountPath: "/tmp/ray" });
    expect(final.spec.volumes?.filter(({ name }) => name === "ray-logs")).toHaveLength(1);
  }
});

test("a drain comes before the worker's own hook, and adds to its grace period", () => {
  const { head, workers } = drawn(draining("5m", { preStop: { exec: { command: ["ray", "stop"] } } }));
  const { containers, terminationGracePeriodSeconds } = workers[0]!.final.spec;
  expect(terminationGracePeriodSeconds).toBe(330);
  expect(JSON.stringify(containers[0]?.lifecycle)).toMatch(/,"300","ray","stop"]}}}$/);
  expect(head.final).toEqual(drawn(rayCluster()).head.final);
  expect(drawn(draining("0")).workers[0]?.final).toEqual(drawn(rayCluster().workers("cpu", 1)).workers[0]?.final);
});

const REDIS = { gcsFaultToleranceOptions: { redisAddress: "redis" } };
test.for<[string, Builder]>([
  ["metadata.name", rayCluster("a.b")],
  ["metadata.name", rayCluster("a".repeat(54))],
  [`${HEAD_POD}.containers[0].env`, rayCluster().head(env("RAY_USE_TLS")).with(TLS)],
  [
    `${HEAD_POD}.volumes`,
    rayCluster()
      .head({ pod: { volumes: [{ name: "ray-tls" }] } })
      .with(TLS),
  ],
  ["spec.autoscalerOptions.env", rayCluster().autoscaled(env("RAY_TLS_CA_CERT").container).with(TLS)],
  [
    "spec.networkPolicy.head.egressRules",
    rayCluster().with({ networkPolicy: { mode: "DenyAllIngress", head: { egressRules: [{}] } } }),
  ],
  [
    "spec.networkPolicy.workerGroups[0].groupName",
    rayCluster().with({ networkPolicy: { workerGroups: [{ groupName: "typo" }] } }),
  ],
  ["spec.workerGroupSpecs[0].groupName", rayCluster().workers("GPU", 1).with({ networkPolicy: {} })],
  [`${COLLECTOR}.image`, collecting({ image: "" })],
  [`${COLLECTOR}.env`, collecting({ env: [] })],
  [`${COLLECTOR}.env`, collecting({ env: [{ name: "STORAGE_BACKEND", value: "s3" }] })],
  [`${COLLECTOR}.env`, collecting({ env: [...GCS, { name: "RAY_ROLE", value: "Head" }] })],
  ["spec.gcsFaultToleranceOptions.redisAddress", rocksDb({ redisAddress: "redis" })],
  ["spec.gcsFaultToleranceOptions.storage", rocksDb({ backend: "redis", redisAddress: "redis", storage: {} })],
  ["spec.gcsFaultToleranceOptions.storage.size", rocksDb({ storage: { size: "large" } })],
  ["spec.gcsFaultToleranceOptions.storage.claimName", rocksDb({ storage: { claimName: "mine", size: "1Gi" } })],
  [
    "spec.upgradeStrategy.rollingUpdate",
    rayCluster().with({ upgradeStrategy: { type: "Recreate", rollingUpdate: {} } }),
  ],
  ...[0, "0%", "2", "half"].map((maxUnavailable): [string, Builder] => [
    "spec.upgradeStrategy.rollingUpdate.maxUnavailable",
    rayCluster().with({ upgradeStrategy: { rollingUpdate: { maxUnavailable } } }),
  ]),
  ["metadata.annotations[remuda.dev/drain-seconds]", draining("soon")],
  [
    "spec.workerGroupSpecs[0].template.spec.containers[0].lifecycle.preStop",
    draining("5m", { preStop: { httpGet: { port: 80 } } }),
  ],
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
