// The release's own services write the objects and the stream. Ours then take over, as in `helm upgrade`.

import { join } from "node:path";
import { EVENTS_PREFIX, EVENTS_STREAM, history } from "@remuda/core/events";
import {
  customKinds,
  GpuClaim,
  GpuDevice,
  Job,
  type Kind,
  lifecycleOf,
  Pod,
  RayCluster,
  Service,
  sameJson,
  toCrd,
  workloadKinds,
} from "@remuda/core/resources";
import { installCrds, readManifests, SERVICES, waitFor } from "@remuda/sandbox";
import { nanos } from "nats";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { eventsOwedBy } from "../support/events.ts";
import { ledgerProblems, Pool } from "../support/gpu.ts";
import { StandInRay } from "../support/ray.ts";
import { BOOKING_KINDS, HIGH_PRIORITY, type KindCase, OWNING_KINDS } from "../support/workloads.ts";
import { checkOut, describeEachRelease } from "./releases.ts";

describeEachRelease("an upgrade from release", (commit) => {
  let cluster: TestCluster;
  let changedKinds: string[];
  /** The kinds of workload that the release has. */
  let releasedKinds: Kind[];
  const pools: Pool[] = [];
  const named = (role: string, { kind }: Kind) => `${role}-${kind.toLowerCase()}`;

  async function submit(pool: Pool, role: string, kinds: KindCase[], priorityClassName?: string) {
    const pod = { nodeSelector: { pool: pool.label }, priorityClassName };
    for (const each of kinds)
      await cluster.sandbox.apply(each.manifests(named(role, each.kind), 1, pod), pool.namespace);
  }

  async function expectPhase(pool: Pool, role: string, kinds: KindCase[], phase: string) {
    for (const { kind } of kinds)
      await cluster.until(kind, pool.ref(named(role, kind)), (object) => lifecycleOf(object)?.phase === phase);
  }

  /** Leaves three workloads preempted, five running and five queued. */
  async function fill(pool: Pool) {
    await submit(pool, "victim", BOOKING_KINDS);
    await submit(pool, "steady", OWNING_KINDS, "high");
    await expectPhase(pool, "victim", BOOKING_KINDS, "Running");
    await expectPhase(pool, "steady", OWNING_KINDS, "Running");
    await submit(pool, "urgent", BOOKING_KINDS, "high");
    await expectPhase(pool, "urgent", BOOKING_KINDS, "Running");
    await submit(pool, "later", [...BOOKING_KINDS, ...OWNING_KINDS]);
    await expectPhase(pool, "later", [...BOOKING_KINDS, ...OWNING_KINDS], "Queued");
    await expectPhase(pool, "victim", BOOKING_KINDS, "Queued");
  }

  async function storedEvents() {
    const ids = [];
    for await (const { id, data } of history(cluster.bus, {})) {
      // The API server expires the watches of a CRD that changes, and the watcher must say so. No event may go missing for it.
      if (data.type !== "gap" || !changedKinds.includes(data.kind)) ids.push(id);
    }
    return ids;
  }

  const listAll = async (kinds: readonly Kind[]) => (await Promise.all(kinds.map((kind) => cluster.list(kind)))).flat();

  async function state() {
    const [claims, devices] = [await cluster.list(GpuClaim), await cluster.list(GpuDevice)];
    return {
      pods: (await cluster.list(Pod)).map(({ metadata, spec }) => ({ metadata, spec })),
      children: (await listAll([Job, Service, RayCluster])).map(({ metadata }) => [metadata.uid, metadata.generation]),
      // The release knows no `terms`, which each owner adds to its claim.
      bookings: claims.map(({ metadata, spec: { terms: _, ...spec }, status }) => [
        metadata.uid,
        spec,
        status?.members,
        status?.eviction,
      ]),
      holds: devices.map(({ metadata, status }) => [metadata.uid, status?.holds]),
      workloads: (await listAll(releasedKinds)).map((each) => {
        const { phase, since, queue, gpus, counts } = lifecycleOf(each)!;
        return { uid: each.metadata.uid, phase, since, queue, gpus, counts };
      }),
      events: await storedEvents(),
    };
  }

  /** The stream drops an id that it has seen in the last two minutes, which would hide a repeated event. */
  async function forgetEventIds() {
    const { streams, jetstream } = await cluster.connect("admin-events");
    await streams.streams.update(EVENTS_STREAM, { duplicate_window: nanos(100) });
    const probe = () => jetstream.publish(`${EVENTS_PREFIX}.probe`, "", { msgID: "probe" });
    await probe();
    await waitFor("the stream to forget", async () => !(await probe()).duplicate);
  }

  beforeAll(async () => {
    const release = await checkOut(commit);
    const crds = readManifests(join(release, "deploy/crds"));
    const isUnchanged = (kind: Kind) => crds.some(({ spec }) => sameJson(spec, toCrd(kind).spec));
    changedKinds = customKinds.filter((kind) => !isUnchanged(kind)).map(({ kind }) => kind);
    releasedKinds = workloadKinds.filter((kind) =>
      crds.some(({ metadata }) => metadata.name === toCrd(kind).metadata.name),
    );
    cluster = new TestCluster({ nodes: [], crds });
    await cluster.open();
    new StandInRay(cluster.sandbox);
    for (const name of SERVICES) {
      const script = join(release, "services", name, "dist/main.js");
      cluster.processes.push(await cluster.sandbox.startService(name, { script }));
    }
    await Promise.all(cluster.processes.map((service) => service.ready()));
    await cluster.sandbox.apply(HIGH_PRIORITY);
    for (const hami of [false, true]) {
      pools.push(await Pool.open(cluster));
      await pools.at(-1)!.addNode(5, { hami });
    }
    await Promise.all(pools.map(fill));
    await cluster.settled(2000);
  }, 600_000);
  afterAll(() => cluster?.sandbox.stop());

  test("restarts no pod, moves no booking, and neither loses nor repeats an event", async () => {
    const before = await state();
    expect(before.workloads.filter(({ counts }) => counts?.preempted)).toHaveLength(6);
    expect(before.holds.filter(([, holds]) => holds)).toHaveLength(10);

    await Promise.all(SERVICES.map((name) => cluster.stop(name)));
    await forgetEventIds();
    await installCrds(cluster.kube);
    await cluster.start(...SERVICES);
    for (const { daemon } of SERVICES.map((name) => cluster.service(name)))
      await daemon.until("to reconcile", () => daemon.log().includes('"msg":"reconciling"'));
    await cluster.settled(2000);
    expect(await state()).toEqual(before);
  });

  test("lets the preempted work run again, ahead of what was queued after it", async () => {
    for (const pool of pools) {
      for (const { kind } of BOOKING_KINDS) await cluster.kube.client(kind).delete(pool.ref(named("urgent", kind)));
    }
    for (const pool of pools) {
      await expectPhase(pool, "victim", BOOKING_KINDS, "Running");
      await expectPhase(pool, "later", [...BOOKING_KINDS, ...OWNING_KINDS], "Queued");
    }
    await cluster.settled();
    const stored = await storedEvents();
    const owed = (await listAll([...workloadKinds, GpuClaim])).flatMap((object) => eventsOwedBy(object));
    expect(stored).toEqual(expect.arrayContaining(owed));
    expect(stored).toEqual([...new Set(stored)]);
    expect(await ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
    expect(cluster.complaints()).toEqual([]);
  });
});
