// The queues and nodes of a rig. Most stories have some of their own, so that each victim is known.

import { GpuQueue, PriorityClass } from "@remuda/core/resources";
import { createNamespace, type Sandbox } from "@remuda/sandbox";
import { draCard } from "../../../services/gpu/src/devices/recorded/recorded.fixture.ts";
import { hamiNode } from "../../support/gpu.ts";

/** Most workloads compete in `shared`. */
export const QUEUES: Record<string, { guaranteed: number; limit: number; maxGraceSeconds?: number; weight?: number }> =
  {
    shared: { guaranteed: 7, limit: 7 },
    apart: { guaranteed: 2, limit: 2 },
    strict: { guaranteed: 2, limit: 2 },
    capped: { guaranteed: 1, limit: 1 },
    lender: { guaranteed: 2, limit: 2, maxGraceSeconds: 5 },
    borrower: { guaranteed: 0, limit: 2 },
    wide: { guaranteed: 2, limit: 3 },
    narrow: { guaranteed: 1, limit: 1 },
    blocked: { guaranteed: 3, limit: 3 },
    passing: { guaranteed: 3, limit: 3 },
    left: { guaranteed: 2, limit: 4 },
    right: { guaranteed: 2, limit: 4 },
    patient: { guaranteed: 2, limit: 2 },
    hopeless: { guaranteed: 1, limit: 70 },
    filler: { guaranteed: 0, limit: 1 },
    hurried: { guaranteed: 1, limit: 1, maxGraceSeconds: 1 },
    sticky: { guaranteed: 0, limit: 2 },
    driven: { guaranteed: 2, limit: 2 },
    plugged: { guaranteed: 2, limit: 2 },
    plain: { guaranteed: 2, limit: 2 },
    dra: { guaranteed: 2, limit: 2 },
    sets: { guaranteed: 2, limit: 2 },
    timed: { guaranteed: 2, limit: 2 },
    flaky: { guaranteed: 2, limit: 2 },
    thirsty: { guaranteed: 0, limit: 1 },
    steady: { guaranteed: 1, limit: 1 },
    // It borrows in every run too, and with this weight that never outweighs what `thirsty` has had.
    frugal: { guaranteed: 0, limit: 1, weight: 1000 },
  };

function inPool(pool: string, name = pool, labels = {}, ...taints: object[]) {
  return { name, labels: { pool, ...labels }, taints: [{ key: pool, effect: "NoSchedule" }, ...(taints as [])] };
}
const strict = (zone: string) => ({
  ...inPool("strict", `strict-${zone}`, { zone }, { key: "nvidia.com/gpu", effect: "NoSchedule" }),
  gpus: 2,
  allocatable: { cpu: "4" },
});
const NODES = [
  { name: "a", gpus: 4 },
  { name: "b", gpus: 4 },
  { ...inPool("apart"), gpus: 2 },
  strict("a"),
  strict("b"),
  { ...inPool("capped"), ...hamiNode("capped", 2) },
  { ...inPool("lent"), gpus: 2 },
  { ...inPool("split"), gpus: 3 },
  { ...inPool("tight"), gpus: 3 },
  { ...inPool("even"), gpus: 4 },
  { ...inPool("closed"), gpus: 1 },
  { ...inPool("crowded"), gpus: 1 },
  { ...inPool("jammed"), gpus: 2 },
  { ...inPool("driven"), gpus: 3 },
  { ...inPool("plugged"), gpus: 2 },
  ...["plain", "sets", "timed", "flaky"].map((pool) => ({ ...inPool(pool), gpus: 2 })),
  { ...inPool("fair"), gpus: 1 },
  inPool("dra"),
];
export const CARDS = 48;

/** What a pod needs to run on the nodes of one pool, and only there. */
export const on = (pool: string) => ({ tolerations: [{ key: pool, effect: "NoSchedule" }], nodeSelector: { pool } });
export const ON_APART = on("apart");

export async function furnish(sandbox: Sandbox) {
  const { kube, simulated } = sandbox;
  await simulated.serveLogs(({ metadata }) => [
    { time: Date.parse(metadata.creationTimestamp), text: logLineOf(metadata.uid) },
  ]);
  for (const node of NODES) await simulated.add(node);
  for (const [name, terms] of Object.entries(QUEUES)) {
    await createNamespace(kube, name);
    await kube.client(GpuQueue).create({ metadata: { name }, spec: { namespaces: [name], ...terms } });
  }
  await kube.client(PriorityClass).create({ metadata: { name: "urgent" }, value: 1000 });
  const limits = [{ type: "Container", defaultRequest: { cpu: "3" } }];
  await sandbox.apply({ apiVersion: "v1", kind: "LimitRange", metadata: { name: "cpu" }, spec: { limits } }, "strict");

  const [apiVersion, driver] = ["resource.k8s.io/v1", "gpu.nvidia.com"];
  const devices = [0, 1].map((i) => draCard(i, `GPU-dra-${i}`, "H100", "80Gi"));
  const pool = { name: "dra", generation: 1, resourceSliceCount: 1 };
  const selectors = [{ cel: { expression: `device.driver == '${driver}'` } }];
  const requests = [{ name: "gpu", exactly: { deviceClassName: driver } }];
  await sandbox.apply(
    [
      {
        apiVersion,
        kind: "ResourceSlice",
        metadata: { name: "dra" },
        spec: { driver, nodeName: "dra", pool, devices },
      },
      { apiVersion, kind: "DeviceClass", metadata: { name: driver }, spec: { selectors } },
      {
        apiVersion,
        kind: "ResourceClaimTemplate",
        metadata: { name: "gpu" },
        spec: { spec: { devices: { requests } } },
      },
    ],
    "dra",
  );
}

/** All that a simulated pod prints. */
export const logLineOf = (uid: string) => `ValueError: in ${uid}`;
