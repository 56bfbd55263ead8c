import { rmSync } from "node:fs";
import { mirrorFeed } from "@remuda/core/controller";
import { STATE_STREAM, stateSubject } from "@remuda/core/events";
import { inParallel } from "@remuda/core/kube";
import { Pod, type Ref, Role } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { runControllers } from "../../support/widget.ts";

const cluster = useCluster({
  nodes: [],
  controllerManager: false,
  scheduler: false,
  services: ["watcher"],
  settings: { TOMBSTONE_SECONDS: "10", LEASE_SECONDS: "2" },
});

const gated = { schedulingGates: [{ name: "test/held" }] };
const createPod = (metadata: Ref, container = {}) =>
  cluster.kube
    .client(Pod)
    .create({ metadata, spec: { ...gated, containers: [{ name: "main", image: "x", ...container }] } });

async function follow() {
  const [namespace, bus] = [await cluster.namespace(), await cluster.connect("admin-state")];
  const { factory, requests } = await runControllers(
    cluster.kube,
    [namespace],
    (factory) => [factory.core.pod, factory.rbac.role],
    mirrorFeed(bus),
  );
  const names = () =>
    factory.core.pod.cache
      .list()
      .map(({ metadata }) => metadata.name)
      .sort();
  const stored = (ref: Ref) =>
    bus.streams.streams.getMessage(STATE_STREAM, { last_by_subj: stateSubject("pods", ref) }).then(
      (message) => message.string(),
      () => undefined,
    );
  return { namespace, bus, factory, requests, names, stored };
}

test("a cache follows the cluster without asking the API server, and gets no pod's environment", async () => {
  const { namespace, factory, requests, names, stored } = await follow();
  requests.length = 0;
  const { metadata } = await createPod({ namespace, name: "a.b" }, { env: [{ name: "TOKEN", value: "hunter2" }] });
  await expect.poll(names).toEqual(["a.b"]);
  expect(await stored(metadata)).not.toContain("hunter2");

  await cluster.kube.client(Pod).patch(metadata, { metadata: { labels: { team: "x" } } });
  await expect.poll(() => factory.core.pod.cache.list({ matchLabels: { team: "x" } })).toHaveLength(1);
  await cluster.kube.client(Pod).delete(metadata);
  await expect.poll(names).toEqual([]);
  expect(requests).toEqual([]);

  expect(await stored(metadata)).toContain("tombstone");
  await expect.poll(() => stored(metadata), { timeout: 30_000 }).toBeUndefined();
});

test("names that NATS would misread are mirrored", async () => {
  const { namespace, factory } = await follow();
  const odd = ["a b", "a..b", ">", "*", "_", "sync", "é"];
  for (const name of odd) await cluster.kube.client(Role).create({ metadata: { namespace, name } });
  await expect.poll(() => factory.rbac.role.cache.list().map(({ metadata }) => metadata.name)).toEqual(odd);
});

test("a forged or malformed message is dropped, and that key is read again", async () => {
  const { namespace, bus, factory, names, stored } = await follow();
  const real = await createPod({ namespace, name: "real" });
  await expect.poll(names).toEqual(["real"]);
  const forged = { ...real, metadata: { ...real.metadata, name: "forged", resourceVersion: "99999999" } };
  await bus.jetstream.publish(stateSubject("pods", real.metadata), JSON.stringify({ is: "object", object: forged }));
  await bus.jetstream.publish(stateSubject("pods", { namespace, name: "junk" }), "{");

  await cluster.kube.client(Pod).patch(real.metadata, { metadata: { labels: { after: "yes" } } });
  await expect.poll(() => factory.core.pod.cache.get(real.metadata)?.metadata.labels).toEqual({ after: "yes" });
  await expect.poll(() => stored(real.metadata)).toContain('"after"');
  expect(names()).toEqual(["real"]);
});

test("changes made while the watcher is dead arrive when its standby takes over", async () => {
  const { namespace, names } = await follow();
  const { metadata } = await createPod({ namespace, name: "old" });
  await expect.poll(names).toEqual(["old"]);
  await cluster.service("watcher").daemon.kill();
  await cluster.kube.client(Pod).delete(metadata);
  await createPod({ namespace, name: "new" });
  await cluster.start("watcher");
  await expect.poll(names).toEqual(["new"]);
});

test("after NATS loses its store, caches pause, and then agree with a list of several pages", async () => {
  const { namespace, factory, names } = await follow();
  const { metadata } = await createPod({ namespace, name: "old" });
  await expect.poll(names).toEqual(["old"]);
  const [server] = cluster.sandbox.nats.servers;
  await server!.daemon.kill();
  await waitFor("the controllers to pause", () => !factory.active);
  await expect(factory.core.pod.client.delete(metadata)).rejects.toThrow(/out of sync/);

  await cluster.kube.client(Pod).delete(metadata);
  const many = Array.from({ length: 520 }, (_, i) => `p${i}`).sort();
  await inParallel(many, 16, (name) => createPod({ namespace, name }));
  rmSync(server!.store, { recursive: true });
  server!.daemon.start();
  await waitFor("the controllers to resume", () => factory.active);
  expect(names()).toEqual(many);
});
