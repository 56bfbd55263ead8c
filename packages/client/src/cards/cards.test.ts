import {
  type DeviceStatus,
  GpuClaim,
  GpuDevice,
  GpuQueue,
  type Kind,
  type KubeObject,
  Node,
  QUARANTINED,
} from "@remuda/core/resources";
import { expect, test } from "vitest";
import { countCards } from "./counts.ts";
import { mapCards } from "./map.ts";
import { cardsOverTime } from "./over-time.ts";

const at = (seconds: number) => new Date(seconds * 1000).toISOString();

function object<T extends KubeObject>(kind: Kind<T>, name: string, rest: object, metadata = {}) {
  const own = { name, uid: name, resourceVersion: "1", creationTimestamp: at(0), ...metadata };
  return kind.schema.parse({ apiVersion: "v1", kind: kind.kind, metadata: own, ...rest });
}

const card = (nodeName: string, status: DeviceStatus = {}) =>
  object(GpuDevice, "card", { status: { nodeName, state: "Healthy", ...status } });
const hold = (uid: string, gpus: number) => ({
  claim: { namespace: "a", name: uid, uid, version: "1" },
  workload: `TrainJob/${uid}`,
  member: "0",
  gang: uid,
  memoryMiB: 0,
  cores: 0,
  gpus,
});
const sources = {
  claims: [
    object(GpuClaim, "idler", { spec: { gang: "idler", groups: [] }, status: { measured: { idleSince: at(0) } } }),
  ],
  nodes: [object(Node, "bad", { spec: { taints: [{ key: QUARANTINED, effect: "NoSchedule" }] } })],
  queues: [],
};

test.for<[string, GpuDevice, object]>([
  ["unused", card("n"), { free: 1 }],
  ["failed, though booked", card("n", { state: "Unhealthy", used: 1, holds: [hold("busy", 1)] }), { out: 1 }],
  ["unused on a node that is set aside", card("bad"), { out: 1 }],
  [
    "half used on a cordoned node",
    card("n", { cordoned: true, used: 0.5, holds: [hold("busy", 0.5)] }),
    { working: 0.5, out: 0.5 },
  ],
  ["shared by an idle workload", card("n", { used: 0.25, holds: [hold("idler", 0.25)] }), { idle: 0.25, free: 0.75 }],
  [
    "shared by an idle and a busy one",
    card("n", { used: 1, holds: [hold("idler", 0.5), hold("busy", 0.5)] }),
    { working: 1 },
  ],
  ["used without a booking", card("n", { used: 1, pods: [{ name: "a/b", unbooked: true }] }), { working: 1 }],
])("a card that is %s", ([, device, counts]) =>
  expect(countCards(mapCards({ ...sources, devices: [device] }))).toEqual({
    working: 0,
    idle: 0,
    free: 0,
    out: 0,
    ...counts,
  }),
);

test("nodes are in order of their domains, and name the queues that hold them", () => {
  const racks = { n1: "rack-10", n2: "rack-9", n10: "rack-9" };
  const nodes = Object.entries(racks).map(([name, rack]) => object(Node, name, {}, { labels: { rack } }));
  const queues = [object(GpuQueue, "vision", { spec: {}, status: { heldNodes: ["n10"] } })];
  const mapped = mapCards({ devices: Object.keys(racks).map((name) => card(name)), nodes, queues, claims: [] }, [
    "unused",
    "rack",
  ]);
  expect(mapped.map(({ name, domains, heldFor }) => [name, ...domains, ...heldFor])).toEqual([
    ["n2", "rack-9"],
    ["n10", "rack-9", "vision"],
    ["n1", "rack-10"],
  ]);
});

test("a step has the mean of its periods, and the last may be short", () => {
  const period = { holder: "h", kind: "TrainJob", name: "a" };
  const periods = [
    { ...period, gpus: 2, from: at(5), until: at(10) },
    { ...period, gpus: 2, from: at(10), activity: "idle" as const },
  ];
  const devices = [
    card("n"),
    card("n"),
    card("n", { state: "Offline", lifecycle: { phase: "Offline", since: at(20) } }),
  ];
  expect(cardsOverTime(periods, mapCards({ ...sources, devices }), { from: 0, until: 22_000, stepMs: 10_000 })).toEqual(
    [
      { time: 0, working: 1, idle: 0, free: 2, out: 0 },
      { time: 10_000, working: 0, idle: 2, free: 1, out: 0 },
      { time: 20_000, working: 0, idle: 2, free: 0, out: 1 },
    ],
  );
});
