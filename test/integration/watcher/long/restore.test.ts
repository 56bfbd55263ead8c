import { type Marker, markerSubject, STATE_STREAM, stateSubject } from "@remuda/core/events";
import { ConfigMap, compareVersions, RayCluster, type Ref } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { clusterSpec } from "../../../bench/workloads.ts";
import { useCluster } from "../../../support/cluster.ts";

import { backUpEtcd } from "../../../support/etcd-backup.ts";

const cluster = useCluster({ nodes: [], controllerManager: false, scheduler: false, services: ["watcher"] });

const clusters = () => cluster.kube.client(RayCluster);
const create = (metadata: Ref) => clusters().create({ metadata, spec: clusterSpec(1) });
const label = (ref: Ref, state: string) => clusters().patch(ref, { metadata: { labels: { state } } });
const gaps = async () => (await cluster.events({ type: "gap" })).filter(({ data }) => data.kind === "RayCluster");

async function mirrored(ref: Ref) {
  const { streams } = await cluster.connect("admin-state");
  const last = { last_by_subj: stateSubject("rayclusters", ref) };
  return () => streams.streams.getMessage(STATE_STREAM, last).then((message) => message.string(), String);
}

/** Writes until etcd gives out a version past this one. */
async function writePast(version: string, namespace: string) {
  const maps = cluster.kube.client(ConfigMap);
  let { metadata } = await maps.create({ metadata: { namespace, name: "busy" } });
  for (let i = 0; compareVersions(metadata.resourceVersion, version) <= 0; i++)
    ({ metadata } = await maps.patch(metadata, { data: { i: `${i}` } }));
}

/** Stops the watcher once its marker is past this object's version, and gives a version that no marker has reached. */
async function stopWatcherAfter({ metadata }: RayCluster) {
  const { streams } = await cluster.connect("admin-state");
  await waitFor("the marker to move on", async () => {
    const marker = await streams.streams.getMessage(STATE_STREAM, { last_by_subj: markerSubject("rayclusters") });
    return compareVersions(marker.json<Marker>().versions["*"] ?? "0", metadata.resourceVersion) >= 0;
  });
  await cluster.stop("watcher");
  return (await clusters().list()).resourceVersion;
}

test("a watcher that resumes where nothing was lost publishes no gap", async () => {
  const namespace = await cluster.namespace();
  const [kept, gone, added] = ["kept", "gone", "added"].map((name) => ({ namespace, name })) as [Ref, Ref, Ref];
  await create(gone);
  await stopWatcherAfter(await create(kept));
  await label(kept, "later");
  await clusters().delete(gone);
  await create(added);
  await cluster.start("watcher");
  await expect.poll(await mirrored(added)).toContain('"object"');
  expect(await gaps()).toEqual([]);
});

test.for([
  { lost: "an edit", change: (ref: Ref) => label(ref, "lost"), name: "old", becomes: '"state":"backed-up"' },
  { lost: "a creation", change: create, name: "new", becomes: "tombstone" },
])("a watcher that starts late after a restore that lost $lost publishes a gap", async ({ change, name, becomes }) => {
  const namespace = await cluster.namespace();
  await label((await create({ namespace, name: "old" })).metadata, "backed-up");
  // An API server that is starting forbids everything for a moment, which would count as a missing right.
  await cluster.stop("watcher");
  const restore = await backUpEtcd(cluster.sandbox);
  await cluster.start("watcher");
  const version = await stopWatcherAfter(await change({ namespace, name }));
  const before = (await gaps()).length;

  await restore();
  await writePast(version, namespace);
  await cluster.start("watcher");
  await expect.poll(gaps).toHaveLength(before + 1);
  await expect.poll(await mirrored({ namespace, name })).toContain(becomes);
});
