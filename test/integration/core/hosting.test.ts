import { Recorder } from "@remuda/core/kube";
import { ConfigMap, Event } from "@remuda/core/resources";
import { projectFile, SERVICES } from "@remuda/sandbox";
import { describe, expect, test, vi } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { Pool } from "../../support/gpu.ts";
import { quiet } from "../../support/quiet.ts";
import { BOOKING_KINDS } from "../../support/workloads.ts";

const cluster = useCluster({ nodes: [{ name: "gpus", gpus: 2 }] });

// It imports the services as a user's program would: built, and by name.
const PROGRAM = `
import { hostService } from "@remuda/core/service";
const environments = JSON.parse(process.env.ENVIRONMENTS);
const running = new AbortController();
process.once("SIGTERM", () => running.abort());
await Promise.all(Object.entries(environments).map(async ([name, environment]) =>
  hostService((await import("@remuda/" + name)).service, environment, running.signal)));`;

test("one program hosts all five services, and ends by itself once they have stopped", async () => {
  const { sandbox } = cluster;
  const environments = SERVICES.map((name) => [
    name,
    { ...sandbox.settingsFor(name), HTTP_HOST: "127.0.0.1", HTTP_PORT: "0" },
  ]);
  const program = sandbox.workspace.spawn("host", {
    command: [process.execPath, "--input-type=module", "-e", PROGRAM],
    env: { ENVIRONMENTS: JSON.stringify(Object.fromEntries(environments)) },
    cwd: projectFile(),
  });
  await program.until("to lead", () => program.log().match(/"reconciling"/g)?.length === SERVICES.length);

  const { namespace } = await Pool.open(cluster);
  for (const { kind, manifests } of BOOKING_KINDS.slice(0, 2)) {
    const ref = { namespace, name: kind.kind.toLowerCase() };
    await sandbox.apply(manifests(ref.name, 1, {}), namespace);
    await expect
      .poll(() => cluster.eventTypes({ kind: kind.kind, ...ref }))
      .toEqual(["created", "queued", "admitted", "running"]);
  }
  await program.stop(30_000);
  expect(program.exitCode, program.log()).toBe(0);
});

describe("a warning", () => {
  test("that lasts is written again before its Event expires, and after it has", async () => {
    const namespace = await cluster.namespace();
    const object = await cluster.kube.client(ConfigMap).create({ metadata: { namespace, name: "broken" } });
    const counts = async () => (await cluster.list(Event, namespace)).map(({ count }) => count);
    const requeued: string[] = [];
    const recorder = new Recorder(cluster.kube, quiet, ({ name }) => requeued.push(name));
    // Only the recorder's own timer and clock are moved. Its requests go to the real API server.
    const recordThenWait = (minutes: number) => {
      vi.useFakeTimers({ toFake: ["setTimeout", "Date"], now: Date.now() + elapsed });
      recorder.warning(object, "Broken", "it is broken");
      vi.advanceTimersByTime(minutes * 60_000);
      vi.useRealTimers();
      elapsed += minutes * 60_000;
    };
    let elapsed = 0;

    recordThenWait(21);
    expect(requeued).toEqual(["broken"]);
    await expect.poll(counts).toEqual([1]);
    recordThenWait(10);
    recordThenWait(60);
    await expect.poll(counts).toEqual([2]);

    const [event] = await cluster.list(Event, namespace);
    await cluster.kube.client(Event).delete(event!.metadata);
    recordThenWait(0);
    await expect.poll(counts).toEqual([3]);
  });
});
