import { rmSync } from "node:fs";
import {
  answer,
  ask,
  EVENTS_STREAM,
  history,
  publish,
  type Subscription,
  statusQuestion,
  subscribe,
} from "@remuda/core/events";
import { inParallel, scoped } from "@remuda/core/kube";
import { waitFor } from "@remuda/sandbox";
import { beforeEach, expect, test } from "vitest";
import { failure, useNats, whileTestRuns } from "../../support/nats.ts";

const nats = useNats();
beforeEach(() => nats.reset());

const emit = async (...ids: string[]) => {
  for (const id of ids) await publish(nats.events, failure(id));
};

async function follow(subscription: Subscription = {}, handle: (id: string) => unknown = () => undefined) {
  const [seen, dropped] = [[] as string[], [] as string[]];
  const bus = await nats.connect("integration", (subject) => dropped.push(subject));
  const ended = subscribe(bus, { since: new Date(0), signal: whileTestRuns(), ...subscription }, async ({ id }) => {
    await handle(id);
    seen.push(id);
  });
  return { seen, dropped, ended, bus };
}

async function stored(filter = {}) {
  const ids = [];
  for await (const { id } of history(await nats.connect("integration"), filter)) ids.push(id);
  return ids;
}

test("a durable subscriber that was offline gets what it missed, and not what it had handled", async () => {
  await emit("1");
  await scoped(whileTestRuns(), async (signal, stop) => {
    const { bus, ended } = await follow({ durable: "audit", signal });
    await waitFor(
      "the acknowledgement",
      async () => (await bus.streams.consumers.info(EVENTS_STREAM, "audit")).ack_floor.stream_seq === 1,
    );
    stop();
    await ended;
    await bus.close();
  });
  await emit("2", "3");
  const { seen } = await follow({ durable: "audit" });
  await expect.poll(() => seen).toEqual(["2", "3"]);
});

test("an event whose handler throws is tried again before any later one", async () => {
  await emit("1", "2");
  let failures = 2;
  const { seen } = await follow({ durable: "audit" }, () => failures-- > 0 && Promise.reject(new Error("not now")));
  await expect.poll(() => seen).toEqual(["1", "2"]);
});

test.for([undefined, "audit"])(
  "a subscriber (durable: %s) goes on after NATS restarts, and after it loses its store",
  async (durable) => {
    const { seen } = await follow({ durable });
    const [server] = nats.nats.servers;
    await emit("1", "2");
    await expect.poll(() => seen).toEqual(["1", "2"]);
    for (const id of ["kept", "emptied"]) {
      await server!.daemon.stop();
      await waitFor("the publishers to notice", () => !nats.state.connected && !nats.events.connected);
      if (id === "emptied") rmSync(server!.store, { recursive: true });
      server!.daemon.start();
      await waitFor("the publishers to reconnect", () => nats.state.connected && nats.events.connected);
      if (id === "emptied") await nats.reset();
      await emit(id);
      await expect.poll(() => seen.at(-1)).toBe(id);
    }
    expect(seen).toEqual(["1", "2", "kept", "emptied"]);
  },
);

test("a malformed event, or one on another's subject, is counted and dropped", async () => {
  await nats.events.jetstream.publish("remuda.events.v1.trainjob.team.a.failed", "{");
  await nats.events.jetstream.publish("remuda.events.v1.trainjob.team.b.failed", JSON.stringify(failure("astray")));
  await emit("good");
  const { seen, dropped } = await follow();
  await expect.poll(() => seen).toEqual(["good"]);
  expect(dropped).toHaveLength(2);
});

test("history is filtered, longer than one batch, and holds a repeated id once", async () => {
  const many = Array.from({ length: 600 }, (_, i) => String(i));
  await emit(...many, "0");
  await publish(nats.events, failure("other", { name: "v1.2" }));
  expect(await stored({ kind: "trainjob", name: "a" })).toEqual(many);
  expect(await stored({ name: "v1.2" })).toEqual(["other"]);
  expect(await stored({ since: new Date(Date.now() + 1000) })).toEqual([]);
});

test("history is kept for the time and to the size that are set", async () => {
  await nats.reset({ EVENTS_MAX_AGE: "1s" });
  await emit("old");
  await expect.poll(stored).toEqual([]);

  await nats.reset({ EVENTS_MAX_MIB: "1" });
  const large = Array.from({ length: 20 }, (_, i) => failure(String(i), { message: "x".repeat(100_000) }));
  await inParallel(large, 1, (event) => publish(nats.events, event));
  expect(await stored()).toEqual(large.slice(10).map(({ id }) => id));
});

test("a malformed question is refused, and the next is answered", async () => {
  const [ray, caller] = [await nats.connect("ray-events"), await nats.connect("integration")];
  void answer(ray, statusQuestion("ray"), whileTestRuns(), () => ({ ready: true, waitingFor: [] }));
  await ray.nats.flush();
  expect((await caller.nats.request("remuda.rpc.ray.status", "{")).json()).toEqual({
    error: "the request is malformed",
  });
  expect(await ask(caller, statusQuestion("ray"), {})).toMatchObject({ ready: true });
});
