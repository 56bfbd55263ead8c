import { inParallel } from "@remuda/core/kube";
import {
  GpuClaim,
  GpuDevice,
  GpuLedger,
  GpuQueue,
  Node,
  Pod,
  PriorityClass,
  readPodTemplate,
} from "@remuda/core/resources";
import { readSettings } from "@remuda/core/service";
import { shapeOf } from "@remuda/core/workload";
import { createNamespace, waitFor } from "@remuda/sandbox";
import fc from "fast-check";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { Autoscalers } from "../../../services/gpu/src/controllers/autoscalers.ts";
import { Evictions } from "../../../services/gpu/src/controllers/evictions.ts";
import { QueueStatuses } from "../../../services/gpu/src/controllers/queues.ts";
import { Scheduler } from "../../../services/gpu/src/controllers/scheduler.ts";
import { Snapshots } from "../../../services/gpu/src/controllers/snapshots.ts";
import { Tombstones } from "../../../services/gpu/src/controllers/tombstones.ts";
import { ClaimCache } from "../../../services/gpu/src/ledger/claim-cache.ts";
import { Ledger } from "../../../services/gpu/src/ledger/ledger.ts";
import { NodeCache } from "../../../services/gpu/src/ledger/node-cache.ts";
import { settings as gpuSettings } from "../../../services/gpu/src/settings.ts";
import { useCluster } from "../../support/cluster.ts";
import { type GroupOptions, ledgerProblems, Pool } from "../../support/gpu.ts";
import { crdsWithGang, Gang, runGangs } from "../../support/gpu-gang.ts";
import { quiet } from "../../support/quiet.ts";
import { laggingFeed, runControllers } from "../../support/widget.ts";

const cluster = useCluster({
  services: ["watcher", "gpu"],
  nodes: [],
  crds: crdsWithGang,
  settings: { LEASE_SECONDS: "3" },
});

test("waiting gangs cause no writes, and a freed card is booked again with a handful", {
  timeout: 180_000,
}, async () => {
  const [nodes, gangs] = [10, 100];
  // These claims have no owners to make pods, and must keep their cards all the same.
  const pool = await Pool.open(cluster, { startTimeoutSeconds: 3600 });
  const range = (length: number) => Array.from({ length }, (_, i) => i);
  await inParallel(range(nodes), 16, (i) =>
    cluster.sandbox.simulated.add({ name: `many-${i}`, gpus: 1, labels: { pool: pool.label } }),
  );
  await waitFor(
    "the cards",
    async () => (await cluster.list(GpuDevice)).filter(({ status }) => status).length === nodes,
  );

  const claims = cluster.kube.client(GpuClaim);
  const groups = [{ name: "w", count: 1, shape: shapeOf(readPodTemplate(pool.template({ gpus: 1 }), ""), "") }];
  const submit = (i: number) => claims.create({ metadata: pool.ref(`c${i}`), spec: { gang: `c${i}`, groups } });
  const queueShows = (admitted: number, waiting: number) =>
    cluster.until(
      GpuQueue,
      { name: pool.namespace },
      ({ status }) => status?.admitted === admitted && status.waiting === waiting,
      60_000,
    );
  await inParallel(range(nodes), 16, submit);
  await queueShows(nodes, 0);
  await inParallel(range(gangs), 16, (i) => submit(nodes + i));
  await queueShows(nodes, gangs);
  await waitFor("every reason", async () => (await cluster.list(GpuClaim)).every(({ status }) => status));
  await cluster.settled();

  const before = await cluster.writes();
  for (const i of range(nodes)) {
    await claims.delete(pool.ref(`c${i}`));
    await queueShows(nodes, gangs - i - 1);
  }
  await cluster.settled();
  // The claim, the queue's figures at most twice, the device if it has settled, and now and then the GpuLedger.
  expect((await cluster.writes()) - before).toBeLessThanOrEqual(nodes * 5);
  await cluster.sandbox.kubectl(["delete", "--raw", claims.path(pool.ref("")).slice(0, -1)]);
});

/** Lets a second process take a lease of its own, so that both believe they lead. */
async function secondLease() {
  await createNamespace(cluster.kube, "elsewhere");
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const rules = [{ apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "create", "update"] }];
  const binding = { roleRef: { kind: "Role", name: "lease" }, subjects: [{ kind: "User", name: "remuda-gpu" }] };
  const metadata = { name: "lease" };
  await cluster.sandbox.apply(
    [
      { apiVersion, kind: "Role", metadata, rules },
      { apiVersion, kind: "RoleBinding", metadata, ...binding },
    ],
    "elsewhere",
  );
  return { POD_NAMESPACE: "elsewhere" };
}

beforeAll(() => runGangs(cluster.sandbox));

const step = fc.record({
  kind: fc.constantFrom(
    "arrive",
    "arrive",
    "arrive",
    "arrive",
    "arrive",
    "exit",
    "exit",
    "exit",
    "podLost",
    "podLost",
    "nodeLost",
  ),
  pick: fc.nat(1000),
  group: fc.constantFrom<GroupOptions>(
    {},
    { count: 2 },
    { gpus: 2 },
    { count: 2, gpus: 2 },
    { count: 3, minCount: 1 },
    { gpus: { "nvidia.com/gpumem-percentage": 40 } },
    { count: 2, gpus: { "nvidia.com/gpumem": 9000 } },
  ),
  priority: fc.constantFrom(undefined, undefined, "high" as const),
});

const figure = (name: string, usual: number) => Number(process.env[name] ?? usual);

test("two services that both lead, and are killed in turn, never overbook and leak nothing", {
  timeout: 600_000,
}, async () => {
  const own = await Pool.open(cluster, { guaranteed: 3, limit: 6, startTimeoutSeconds: 10 });
  const pools = [own, await own.neighbour({ guaranteed: 5, limit: 7.5, startTimeoutSeconds: 10 })];
  const nodes = await Promise.all([own.addNode(4, { hami: true }), own.addNode(4), own.addNode(2, { hami: true })]);
  const leases = [{}, await secondLease()];
  const leaders = [cluster.service("gpu"), await cluster.spawn("gpu", leases[1])];
  const bothLead = () =>
    waitFor("two leaders", async () =>
      (await Promise.all(leaders.map((each) => each.metric("remuda_leader")))).every(Boolean),
    );
  await bothLead();

  const live: [Pool, string][] = [];
  const steps = fc.sample(step, { seed: figure("GPU_SEED", 6), numRuns: figure("GPU_STEPS", 60) });
  for (const [i, { kind, pick, group, priority }] of steps.entries()) {
    const pool = pools[pick % 2]!;
    if (kind === "arrive") {
      live.push([pool, `g${i}`]);
      await pool.submit(`g${i}`, { ...group, priority });
    } else if (kind === "exit") {
      for (const [home, name] of live.splice(pick % (live.length + 1), 1)) await home.remove(name);
    } else if (kind === "podLost") {
      const pods = await pool.pods();
      if (pods.length > 0) await cluster.kube.client(Pod).delete(pods[pick % pods.length]!.metadata);
    } else {
      await cluster.kube.client(Node).delete({ name: nodes.shift()! });
      nodes.push(await own.addNode(4, { hami: pick % 2 === 0 }));
    }
    if (i % 25 === 24) {
      await leaders[pick % 2]!.daemon.kill();
      leaders[pick % 2] = await cluster.spawn("gpu", leases[pick % 2]);
      await bothLead();
    }
    expect(await ledgerProblems(cluster.kube), `after step ${i}`).toEqual([]);
  }

  // Every gang gets its turn, whole, as those before it end.
  while (live.length > 0) {
    const index = await waitFor("a gang to run", async () => {
      const gangs = await Promise.all(live.map(([pool, name]) => cluster.get(Gang, pool.ref(name))));
      return gangs.findIndex((gang) => gang?.status?.lifecycle?.phase === "Running") + 1;
    });
    expect(await ledgerProblems(cluster.kube)).toEqual([]);
    for (const [pool, name] of live.splice(index - 1, 1)) await pool.remove(name);
  }
  await expect.poll(() => ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
  await expect
    .poll(async () => (await cluster.list(GpuDevice)).flatMap(({ status }) => status?.holds ?? []))
    .toEqual([]);
  await cluster.settled();
  const conflicts = await Promise.all(leaders.map((each) => each.metric("remuda_api_requests_total", 'code="409"')));
  expect(Math.max(...conflicts), "the two never raced").toBeGreaterThan(0);
});

/** The service's scheduler in this process, on caches that hear nothing once `deafen` is called. */
async function deafLeader(namespace: string) {
  const { feed, hold } = laggingFeed(cluster.kube, [namespace]);
  let scheduler!: Scheduler;
  const { factory } = await runControllers(
    cluster.kube,
    [namespace],
    (factory) => {
      const claims = new ClaimCache(factory.gpu.gpuClaim);
      const nodeCache = new NodeCache(factory, claims);
      const settings = readSettings(gpuSettings, { GPU_SETTLE_SECONDS: "1" });
      const ledger = new Ledger(factory, claims);
      new Tombstones(factory, claims, nodeCache).register();
      scheduler = new Scheduler(
        factory,
        quiet,
        settings,
        claims,
        nodeCache,
        new Snapshots(factory, claims, nodeCache, settings),
        ledger,
        new Evictions(factory.core.pod, factory.gpu.gpuQueue, factory.recorder, quiet, claims),
        new QueueStatuses(factory.gpu.gpuQueue, quiet, settings),
        new Autoscalers(factory, quiet, { NAMESPACES: [] }, settings),
      );
      scheduler.register();
    },
    feed,
  );
  const claimsSeen = () => factory.gpu.gpuClaim.cache.list().map(({ metadata }) => metadata.name);
  return { claims: factory.gpu.gpuClaim.client, claimsSeen, scheduler, deafen: hold };
}

describe("a leader whose caches show nothing of another's bookings", () => {
  let [forCard, forQuota]: Pool[] = [];
  beforeAll(async () => {
    [forCard, forQuota] = await Promise.all([Pool.open(cluster, null), Pool.open(cluster, { limit: 1 })]);
    await Promise.all([forCard.addNode(1), ...["a", "b"].map((is) => forQuota!.addNode(1, { labels: { is } }))]);
    await Promise.all(cluster.processes.filter(({ name }) => name === "gpu").map(({ daemon }) => daemon.stop()));
  });

  test.for([
    ["card", "NoRoom"],
    ["quota", "QuotaInUse"],
  ])("cannot book the same %s", async ([what, reason]) => {
    const pool = (what === "card" ? forCard : forQuota)!;
    const [first, second] = await Promise.all([deafLeader(pool.namespace), deafLeader(pool.namespace)]);
    const claim = (is: string) => {
      const template = pool.template({ spec: what === "quota" ? { nodeSelector: { is } } : {} });
      const groups = [{ name: "w", count: 1, shape: shapeOf(readPodTemplate(template, ""), "") }];
      return { metadata: pool.ref(is), spec: { gang: is, groups } };
    };
    second.deafen();
    await first.claims.create(claim("a"));
    await cluster.until(GpuClaim, pool.ref("a"), ({ status }) => status?.members);
    first.deafen();
    const late = await second.claims.create(claim("b"));
    await expect.poll(() => second.scheduler.waitReason(late)?.reason).toBe(reason);
    expect((await cluster.get(GpuClaim, late.metadata))?.status?.members).toBeUndefined();
    expect(await ledgerProblems(cluster.kube)).toEqual([]);
  });

  test("goes on writing a queue's figures after its clock is set back", async () => {
    const pool = await Pool.open(cluster, { limit: 0 });
    const { claims } = await deafLeader(pool.namespace);
    const groups = [{ name: "w", count: 1, shape: shapeOf(readPodTemplate(pool.template(), ""), "") }];
    const waits = async (waiting: number) => {
      await claims.create({ metadata: pool.ref(`c${waiting}`), spec: { gang: `c${waiting}`, groups } });
      await cluster.until(GpuQueue, { name: pool.namespace }, ({ status }) => status?.waiting === waiting);
    };
    await waits(1);
    const now = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() - 3_600_000);
    await waits(2).finally(() => clock.mockRestore());
  });

  test("cannot use a place on the GpuLedger's list that it was given before the other took over", async () => {
    const pool = await Pool.open(cluster, { limit: 2 });
    await cluster.sandbox.simulated.add({ name: "listed", gpus: 8, labels: { pool: pool.label } });
    const claim = (name: string, gpus: number) => {
      const groups = [{ name: "w", count: 1, shape: shapeOf(readPodTemplate(pool.template({ gpus }), ""), "") }];
      return { metadata: pool.ref(name), spec: { gang: name, groups } };
    };
    for (const each of [claim("a", 2), claim("b", 2)]) await cluster.kube.client(GpuClaim).create(each);
    const first = await deafLeader(pool.namespace);
    const { metadata } = await cluster.until(GpuClaim, pool.ref("a"), ({ status }) => status?.members);
    const { spec } = (await cluster.get(GpuLedger, { name: "cluster" }))!;
    expect(spec.attempts.map(({ name }) => name)).toEqual(["a", "b"]);

    // The second admits a claim that the first never hears of. The first then sees quota come free, and b is next.
    first.deafen();
    await cluster.kube.client(PriorityClass).apply({ metadata: { name: "high" }, value: 1000 });
    const urgent = claim("c", 2);
    Object.assign(urgent.spec.groups[0]!.shape, { priorityClassName: "high" });
    await cluster.kube.client(GpuClaim).delete(metadata);
    await cluster.kube.client(GpuClaim).create(urgent);
    const second = await deafLeader(pool.namespace);
    await cluster.until(GpuClaim, pool.ref("c"), ({ status }) => status?.members);
    second.deafen();
    await first.claims.get(metadata);

    const late = (await cluster.get(GpuClaim, pool.ref("b")))!;
    await expect.poll(() => first.claimsSeen()).toContain("c");
    expect((await cluster.get(GpuClaim, late.metadata))?.status?.members).toBeUndefined();
    expect(await ledgerProblems(cluster.kube)).toEqual([]);
  });
});
