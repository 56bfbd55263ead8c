import { GpuClaim, lifecycleOf } from "@remuda/core/resources";
import { projectFile, SERVICES } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { launch } from "../../../support/command.ts";
import { Pool } from "../../../support/gpu.ts";
import { BOOKING_KINDS } from "../../../support/workloads.ts";

const cluster = useCluster({ nodes: [{ name: "gpus", gpus: 2 }], services: [...SERVICES] });

test("remuda serve takes over from five processes and hands back, with work running and queued", async () => {
  const { sandbox } = cluster;
  const { namespace } = await Pool.open(cluster);
  const { kind, manifests } = BOOKING_KINDS[0]!;
  const reaches = (name: string, phase: string) =>
    cluster.until(kind, { namespace, name }, (object) => lifecycleOf(object)?.phase === phase);
  for (const [name, phase] of Object.entries({ steady: "Running", first: "Running", second: "Queued" })) {
    await sandbox.apply(manifests(name, 1, {}), namespace);
    await reaches(name, phase);
  }
  const steady = async () => [
    (await cluster.pods(namespace))
      .filter(({ metadata }) => metadata.name.startsWith("steady"))
      .map(({ metadata }) => metadata.uid),
    (await cluster.list(GpuClaim, namespace)).find(({ metadata }) => metadata.name.includes("steady"))!.status!.members,
  ];
  const before = await steady();
  expect(before[0]).not.toEqual([]);

  const serve = await sandbox.startTogether();
  await serve.ready();
  expect(await serve.metric("remuda_leader")).toBe(0);
  await Promise.all(SERVICES.map((name) => cluster.stop(name)));
  await expect.poll(() => serve.metric("remuda_leader")).toBe(SERVICES.length);
  expect(await serve.metric("remuda_leader", 'component="gpu"')).toBe(1);
  await cluster.kube.client(kind).delete({ namespace, name: "first" });
  await reaches("second", "Running");
  expect(await serve.metric("remuda_reconcile_seconds_count", 'component="gpu"')).toBeGreaterThan(0);
  expect(await serve.metric("process_resident_memory_bytes", /^[^{]*$/)).toBeGreaterThan(0);

  await cluster.start(...SERVICES);
  await serve.daemon.stop(30_000);
  expect(serve.daemon.exitCode, serve.daemon.log()).toBe(0);
  await sandbox.apply(manifests("third", 1, {}), namespace);
  await reaches("third", "Queued");
  expect(await steady()).toEqual(before);
  for (const name of ["steady", "second"]) {
    const types = await cluster.eventTypes({ kind: kind.kind, namespace, name });
    expect(types).toEqual(["created", "queued", "admitted", "running"]);
  }
});

test.for([
  [{ GC__LEASE_SECONDS: "soon" }, /LEASE_SECONDS: must be .* \(in the gc service\)/],
  [{ RAY__NATS_CA_FILE: "/absent" }, /NATS_CA_FILE: ENOENT.* \(in the ray service\)/],
] as const)("%j stops them all, by name", async ([settings, message]) => {
  const { daemon } = await cluster.sandbox.startTogether(settings);
  await daemon.exited;
  expect([daemon.exitCode, daemon.log()]).toEqual([2, expect.stringMatching(message)]);
});

test("it refuses a service that does not exist", async () => {
  const { code, stderr } = await launch([process.execPath, projectFile("packages/cli/dist/main.js"), "serve", "rey"])
    .ended;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/'rey' is invalid.*watcher, ray, training, gpu, gc/)]);
});
