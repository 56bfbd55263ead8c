// What the workload contract gives every kind: ours, and the example's, which no service knows.

import {
  AITrainingJob,
  bareKind,
  CustomResourceDefinition,
  GpuQueue,
  type Lifecycle,
  lifecycleOf,
} from "@remuda/core/resources";
import { projectFile, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { aiJob, replicas } from "../../support/elastic.ts";
import { ledgerProblems, Pool } from "../../support/gpu.ts";
import { StandInRay } from "../../support/ray.ts";
import { BOOKING_KINDS, HIGH_PRIORITY, JOB_SET, type KindCase, OWNING_KINDS } from "../../support/workloads.ts";

const Ensemble = bareKind("example.com/v1", "Ensemble", "ensembles", "none");
const containers = (gpus: number | string) => [
  { name: "main", image: "model", resources: { limits: { "nvidia.com/gpu": gpus } } },
];
const EXAMPLE: KindCase = {
  kind: Ensemble,
  manifests: (name, size, pod) => [
    {
      apiVersion: "example.com/v1",
      kind: "Ensemble",
      metadata: { name },
      spec: { size, template: { spec: { ...pod, containers: containers(1) } } },
    },
  ],
  // This one is found when the pods are booked, and not when the spec is read.
  badEdit: {
    field: "resources.limits[nvidia.com/gpu]",
    breaks: { template: { spec: { containers: containers("0.5") } } },
    mends: { template: { spec: { containers: containers(1) } } },
  },
};

const WATCH_ENSEMBLES = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ensembles},
 rules: [{apiGroups: [example.com], resources: [ensembles], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: ensembles},
 roleRef: {kind: ClusterRole, name: ensembles}, subjects: [{kind: User, name: remuda-watcher}]}`;

const cluster = useCluster({
  nodes: [],
  settings: { WORKLOAD_KINDS: "example.com/v1/ensembles/Ensemble", RAY_SERVE_POLL_INTERVAL: "200ms" },
});

beforeAll(async () => {
  const { sandbox } = cluster;
  new StandInRay(sandbox);
  await sandbox.apply(`${HIGH_PRIORITY}\n---${WATCH_ENSEMBLES}`);
  const example = sandbox.workspace.spawn("example", {
    command: [process.execPath, "scripts/run.js", "examples/integrations/sweep-controller.ts"],
    env: { KUBECONFIG: sandbox.plane.kubeconfig },
    cwd: projectFile(),
  });
  await example.until("to reconcile", () => example.log().includes("reconciling"));
  await cluster.start("watcher", "ray", "training", "gpu");
});

/** A node with two cards, a workload that needs both, and a rival that takes one. */
async function scene({ kind, manifests }: KindCase) {
  const pool = await Pool.open(cluster);
  await pool.addNode(2);
  const [ref, pod] = [pool.ref("w"), { nodeSelector: { pool: pool.label } }];
  const rival = aiJob("rival").role(
    "r",
    replicas(1)
      .gpus(1)
      .pod({ ...pod, priorityClassName: "high" }),
  );
  const until = async (check: (lifecycle: Lifecycle) => unknown) =>
    lifecycleOf(await cluster.until(kind, ref, (object) => lifecycleOf(object) && check(lifecycleOf(object)!)))!;
  return {
    pool,
    until,
    submit: () => cluster.sandbox.apply(manifests("w", 2, pod), pool.namespace),
    runs: (nth: number) => until(({ phase, counts }) => phase === "Running" && counts?.running === nth),
    edit: (spec: object) => cluster.kube.client(kind).patch(ref, { spec }),
    events: () => cluster.eventTypes({ kind: kind.kind, ...ref }),
    startRival: async () => {
      await cluster.sandbox.apply(rival.build(), pool.namespace);
      await cluster.until(AITrainingJob, pool.ref("rival"), ({ status }) => status?.phase === "Running");
    },
    endRival: () => cluster.kube.client(AITrainingJob).delete(pool.ref("rival")),
  };
}

describe.concurrent.for([...BOOKING_KINDS, JOB_SET, ...OWNING_KINDS, EXAMPLE])("a $kind.kind", (each) => {
  test("has no pod until its whole gang fits, and says why", async ({ expect }) => {
    const { pool, startRival, endRival, submit, until, runs, events } = await scene(each);
    await startRival();
    await submit();
    expect(await until(({ reason }) => reason === "NoRoom")).toMatchObject({
      phase: "Queued",
      queue: pool.namespace,
      gpus: 2,
    });
    expect(await pool.pods("w")).toEqual([]);
    await endRival();
    expect(await runs(1)).toMatchObject({ queue: pool.namespace, gpus: 2 });
    await expect.poll(events).toEqual(["created", "queued", "admitted", "running"]);
  });

  test("is preempted whole, and runs again with no restart counted", async ({ expect }) => {
    const { pool, startRival, endRival, submit, runs, events } = await scene(each);
    await submit();
    await runs(1);
    await startRival();
    await expect.poll(() => pool.pods("w")).toEqual([]);
    await endRival();
    const { counts } = await runs(2);
    expect([counts?.preempted, counts?.restarted, counts?.failed]).toEqual([1, undefined, undefined]);
    await expect.poll(async () => (await events()).filter((type) => type === "preempted")).toHaveLength(1);
  });

  test("keeps its pods after a bad edit, names the field, and is preempted all the same", async ({ expect }) => {
    const { pool, startRival, endRival, submit, until, runs, edit, events } = await scene(each);
    const { field, breaks, mends } = each.badEdit;
    await submit();
    await runs(1);
    const pods = await pool.uids("w");
    await edit(breaks);
    expect((await until(({ message }) => message?.includes(field))).phase).toBe("Running");
    await expect.poll(() => cluster.warnings(pool.namespace)).toContainEqual(expect.stringContaining(field));
    expect(await pool.uids("w")).toEqual(pods);

    await startRival();
    await expect.poll(() => pool.pods("w")).toEqual([]);
    await expect.poll(events).toContain("preempted");
    await until(({ phase, message }) => phase !== "Running" && message?.includes(field));
    expect(JSON.stringify(await cluster.get(each.kind, pool.ref("w")))).not.toContain('"phase":"Running"');

    await edit(mends);
    await endRival();
    const { counts, message = "" } = await runs(2);
    expect([counts?.preempted, counts?.restarted, message.includes(field)]).toEqual([1, undefined, false]);
  });
});

test("a workload that fails its kind's schema is preempted too, and runs again once it is mended", async () => {
  const { pool, startRival, endRival, submit, until, runs, edit } = await scene(BOOKING_KINDS[2]!);
  await submit();
  await runs(1);
  // Another operator's CRD, or an older one, may have stored what ours would refuse.
  const rule = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/timeLimit/minimum";
  const crd = { name: `${AITrainingJob.plural}.${AITrainingJob.group}` };
  await cluster.kube.client(CustomResourceDefinition).patch(crd, [{ op: "remove", path: rule }], { type: "json" });
  await waitFor("the looser CRD to be served", () => edit({ timeLimit: -1 }));
  await until(({ message }) => message?.includes("spec.timeLimit"));
  await startRival();
  expect(await until(({ phase }) => phase === "Queued")).toMatchObject({ counts: { preempted: 1 } });
  expect(await pool.pods("w")).toEqual([]);

  await edit({ timeLimit: null });
  await endRival();
  await runs(2);
});

test("the example's kind ends, and gives its cards back", async () => {
  const { pool, submit, until, runs, events } = await scene(EXAMPLE);
  await submit();
  await runs(1);
  await cluster.sandbox.simulated.exit(pool.ref("w-1"), 3);
  expect((await until(({ phase }) => phase === "Failed")).message).toContain("w-1: container main exited with code 3");
  await cluster.until(GpuQueue, { name: pool.namespace }, ({ status }) => status?.used === 0);
  await expect.poll(events).toContain("failed");
});

test("with workloads of every kind running, the services stop writing and the ledger is right", async () => {
  await cluster.settled();
  expect(await ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
});
