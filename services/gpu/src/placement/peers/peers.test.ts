import { StorageClass } from "@remuda/core/resources";
import { describe, expect, test } from "vitest";
import type { Storage } from "../../scheduler/volumes.ts";
import { World } from "../../world.fixture.ts";

const ZONE = "topology.kubernetes.io/zone";
const HOST = "kubernetes.io/hostname";
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";

/** Nodes are named for their zone: `a1` is in zone `a`. */
function zones(cards: Record<string, number>) {
  const w = new World().queue("q");
  for (const [name, gpus] of Object.entries(cards)) w.node(name, gpus, { labels: { [ZONE]: name[0]!, [HOST]: name } });
  return w;
}
const term = (app: string, topologyKey = ZONE, more = {}) => ({
  topologyKey,
  labelSelector: { matchLabels: { app } },
  ...more,
});
const near = (...terms: object[]) => ({ affinity: { podAffinity: { [REQUIRED]: terms } } });
const apart = (...terms: object[]) => ({ affinity: { podAntiAffinity: { [REQUIRED]: terms } } });
const spread = (more = {}) => ({
  topologySpreadConstraints: [{ ...term("w"), maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", ...more }],
});
const workers = (count: number, spec: object) => ({ count, spec, labels: { app: "w" } });
const sortedNodes = (w: World, name = "g") => w.nodesOf(name)?.sort();

test("a required spread puts four workers two to a zone", () => {
  expect(sortedNodes(zones({ a1: 8, b1: 8 }).run("g", workers(4, spread())))).toEqual(["a1", "a1", "b1", "b1"]);
});

test("a spread that one zone has no room for waits, and says so", () => {
  expect(zones({ a1: 8, b1: 1 }).submit("g", workers(4, spread())).cycle().message("g")).toBe(
    "all but 3 of the 4 pods of w cannot use the nodes that have room, because of its topology spread over topology.kubernetes.io/zone",
  );
});

test("workers that must share a zone go to the one that has room for all", () => {
  expect(sortedNodes(zones({ a1: 1, b1: 2, b2: 2 }).run("g", workers(3, near(term("w")))))).toEqual(["b1", "b1", "b2"]);
});

test("a head that its workers must be near goes where they fit", () => {
  const w = zones({ a1: 1, b1: 4 }).run("g", [
    workers(2, near(term("head"))),
    { name: "head", gpus: 0, labels: { app: "head" } },
  ]);
  expect(w.nodesOf("g")).toEqual(["b1", "b1", "b1"]);
});

test("an affinity to a pod that is not there yet is waited for, and is not taken for impossible", () => {
  const w = zones({ a1: 2, b1: 1 }).submit("g", workers(1, near(term("cache"))));
  expect(w.cycle().reason("g")).toBe("NoRoom");
  w.foreignPod("a1", { gpus: 0, labels: { app: "cache" } }, "q").cycle();
  expect(w.nodesOf("g")).toEqual(["a1"]);
});

test("an anti-affinity holds both ways, against bookings that have no pods yet", () => {
  const w = zones({ a1: 2, b1: 4 }).run("shy", { labels: { app: "shy" }, spec: apart(term("w")) });
  w.submit("g", workers(1, {}))
    .submit("like-g", { labels: { app: "other" } })
    .cycle();
  expect(["shy", "g", "like-g"].map((name) => w.nodesOf(name))).toEqual([["a1"], ["b1"], ["a1"]]);
});

test("a host port that another team's pod holds closes that node", () => {
  const ports = (hostIP?: string) => ({
    containers: [
      {
        name: "main",
        ports: [{ containerPort: 1, hostPort: 80, hostIP }],
        resources: { limits: { "nvidia.com/gpu": 1 } },
      },
    ],
  });
  const w = zones({ a1: 2, a2: 8 }).foreignPod("a1", { spec: ports("10.0.0.1") });
  w.run("g", { spec: ports() }).run("other-address", { spec: ports("10.0.0.2") });
  expect([w.nodesOf("g"), w.nodesOf("other-address")]).toEqual([["a2"], ["a1"]]);
  expect(w.submit("third", { spec: ports() }).cycle().message("third")).toContain("because of its host ports");
});

test("a preemption frees a host port as it does a card", () => {
  const spec = {
    hostNetwork: true,
    containers: [{ name: "main", ports: [{ containerPort: 80 }], resources: { limits: { "nvidia.com/gpu": 1 } } }],
  };
  const w = zones({ a1: 4 }).run("holder", { spec }).run("bystander");
  expect(w.submit("urgent", { spec }, "p1").cycle().evicted).toEqual(["holder"]);
});

describe("a preference outweighs packing, and never keeps a pod out", () => {
  const inZone = (zone: string) => ({ matchExpressions: [{ key: ZONE, operator: "In", values: [zone] }] });
  const prefers = { affinity: { nodeAffinity: { [PREFERRED]: [{ weight: 1, preference: inZone("b") }] } } };

  test("for nodes", () => {
    expect(sortedNodes(zones({ a1: 1, b1: 2 }).run("g", { spec: prefers }))).toEqual(["b1"]);
    expect(sortedNodes(zones({ a1: 1, b1: 2 }).run("g", { count: 3, spec: prefers }))).toEqual(["a1", "b1", "b1"]);
  });

  test.for([
    [
      "an anti-affinity",
      { affinity: { podAntiAffinity: { [PREFERRED]: [{ weight: 1, podAffinityTerm: term("w", HOST) }] } } },
    ],
    ["a spread", spread({ whenUnsatisfiable: "ScheduleAnyway" })],
  ] as const)("for %s", ([, spec]) => {
    expect(sortedNodes(zones({ a1: 4, b1: 4 }).run("g", workers(2, spec)))).toEqual(["a1", "b1"]);
  });

  test("against a PreferNoSchedule taint", () => {
    const w = zones({ b1: 4 }).node("a1", 1, { spec: { taints: [{ key: "spot", effect: "PreferNoSchedule" }] } });
    expect(w.run("g").nodesOf("g")).toEqual(["b1"]);
  });
});

test.for([
  ["its topology spread has minDomains", spread({ minDomains: 2 })],
  [
    "its pod affinity selects by job-name, which its pods are given later",
    near({ topologyKey: ZONE, labelSelector: { matchLabels: { "job-name": "g" } } }),
  ],
] as const)("a gang is left to kube-scheduler, and says so, if %s", ([why, spec]) => {
  const { members, lifecycle } = zones({ a1: 2 }).run("g", workers(1, spec)).status("g")!;
  expect(members).toMatchObject([{ gpus: 1, node: undefined }]);
  expect(lifecycle).toMatchObject({ reason: "LeftToScheduler", message: `admitted on quota alone, because ${why}` });
});

describe("where only HAMi's nodes suit it, so that kube-scheduler cannot choose", () => {
  const hami = () =>
    new World()
      .queue("q")
      .node("a1", 4, { hami: true, labels: { [ZONE]: "a" } })
      .node("b1", 4, { hami: true, labels: { [ZONE]: "b" } });

  test("a gang is placed although one constraint cannot be evaluated", () => {
    expect(
      hami()
        .run("g", workers(1, spread({ minDomains: 2 })))
        .nodesOf("g"),
    ).toEqual(["a1"]);
  });

  test("a spread with minDomains is placed only as kube-scheduler accepts pinned pods, and says what would help", () => {
    expect(sortedNodes(hami().run("g", workers(2, spread({ minDomains: 2 }))))).toEqual(["a1", "b1"]);
    expect(
      hami()
        .submit("g", workers(4, spread({ minDomains: 2 })))
        .cycle()
        .message("g"),
    ).toContain("nodeAffinityPolicy: Ignore");
    expect(
      hami()
        .run("g", workers(4, spread({ minDomains: 2, nodeAffinityPolicy: "Ignore" })))
        .nodesOf("g"),
    ).toHaveLength(4);
  });
});

describe("volumes", () => {
  const metadata = { name: "data", uid: "", resourceVersion: "", creationTimestamp: "" };
  const object = { apiVersion: "", kind: "", metadata };
  const inB = { matchExpressions: [{ key: ZONE, operator: "In", values: ["b"] }] };
  const mounts = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] };
  const late = { ...object, provisioner: "csi", volumeBindingMode: "WaitForFirstConsumer" };
  const onlyB = { ...late, allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: ["b"] }] }] };
  const storage = (claim: object | undefined, volume?: object, ...classes: StorageClass[]): Storage => ({
    claim: () => claim && { ...object, spec: { storageClassName: "data", ...claim } },
    volume: () => volume && { ...object, spec: {}, ...volume },
    classes,
  });
  const bound = { volumeName: "data" };

  test("one that takes one pod at a time keeps a second workload of its namespace waiting", () => {
    const w = Object.assign(zones({ a1: 4 }), {
      storage: storage({ ...bound, accessModes: ["ReadWriteOncePod"] }, {}),
    });
    expect(w.run("first", { spec: mounts }).nodesOf("first")).toEqual(["a1"]);
    const cycle = w.queue("r").submit("second", { spec: mounts }).submit("r/other", { spec: mounts }).cycle();
    expect([cycle.admitted, cycle.message("second")]).toEqual([
      ["other"],
      expect.stringContaining("one pod at a time"),
    ]);
    expect(w.finish("first").cycle().admitted).toEqual(["second"]);
  });

  test.for<[string, Storage, number, unknown]>([
    [
      "a volume's node affinity",
      storage(bound, { spec: { nodeAffinity: { required: { nodeSelectorTerms: [inB] } } } }),
      2,
      ["b1", "b1"],
    ],
    [
      "an old volume's zone label",
      storage(bound, { metadata: { ...metadata, labels: { [ZONE]: "b__c" } } }),
      1,
      ["b1"],
    ],
    ["a class's topologies", storage({}, undefined, onlyB), 1, ["b1"]],
    ["a new volume that pods share", storage({}, undefined, late), 2, [undefined, undefined]],
    ["a missing claim", storage(undefined), 1, "PersistentVolumeClaim data does not exist"],
    ["an unbound claim", storage({}), 1, "PersistentVolumeClaim data is not bound"],
  ])("%s", ([, given, count, expected]) => {
    const w = Object.assign(zones({ a1: 2, b1: 8 }), { storage: given });
    expect(w.submit("g", { count, spec: mounts }).cycle().message("g") ?? w.nodesOf("g")).toEqual(expected);
  });
});
