import {
  answer,
  ask,
  Bus,
  EVENTS_STREAM,
  history,
  publish,
  STATE_STREAM,
  statusQuestion,
  subscribe,
} from "@remuda/core/events";
import { AckPolicy, consumerOpts, createInbox, Events, nanos } from "nats";
import { beforeEach, describe, expect, test } from "vitest";
import { failure, useNats, whileTestRuns } from "../../support/nats.ts";

const POD = "remuda.state.pods.team.a";
const nats = useNats();
let integration: Bus;

beforeEach(async () => {
  await nats.reset();
  await publish(nats.events, failure("first"));
  await nats.state.jetstream.publish(POD, "the truth");
  integration = await nats.connect("integration");
});

async function expectStreamsIntact() {
  const { state, config } = await nats.events.streams.streams.info(EVENTS_STREAM);
  expect([state.messages, state.last_seq, config.subjects]).toEqual([1, 1, ["remuda.events.v1.>"]]);
  expect((await nats.state.streams.streams.getMessage(STATE_STREAM, { last_by_subj: POD })).string()).toBe("the truth");
}

/** Resolves once the server has refused an operation of `act`. */
async function expectRefused(bus: Bus, act: () => unknown) {
  const statuses = bus.nats.status();
  act();
  for await (const { type, data } of statuses) {
    if (type === Events.Error) return expect(data).toBe("PERMISSIONS_VIOLATION");
  }
}

test("a client with no credentials, or the wrong ones, cannot connect", async () => {
  const { url } = nats.access("integration");
  await expect(Bus.connect({ url })).rejects.toThrow(/Authorization Violation/);
  await expect(Bus.connect({ url, user: "watcher", password: "guess" })).rejects.toThrow(/Authorization Violation/);
});

describe("the integration user", () => {
  test("reads history, and follows events through a durable consumer", async () => {
    for await (const event of history(integration, {})) expect(event.id).toBe("first");
    const seen: string[] = [];
    const subscription = { durable: "audit", since: new Date(0), signal: whileTestRuns() };
    void subscribe(integration, subscription, ({ id }) => void seen.push(id));
    await publish(nats.events, failure("second"));
    await expect.poll(() => seen).toEqual(["first", "second"]);
    await expect
      .poll(async () => (await integration.streams.consumers.info(EVENTS_STREAM, "audit")).ack_floor.stream_seq)
      .toBe(2);
  });

  test("reads with a plain subscription and with a push consumer", async () => {
    const plain = integration.nats.subscribe("remuda.events.v1.*.team.*.failed", { max: 1 });
    const pushed = await integration.jetstream.subscribe(
      "remuda.events.v1.>",
      consumerOpts().orderedConsumer().maxMessages(2),
    );
    await publish(nats.events, failure("second"));
    const ids = async (messages: AsyncIterable<{ json(): { id: string } }>) => {
      const all = [];
      for await (const message of messages) all.push(message.json().id);
      return all;
    };
    expect([await ids(plain), await ids(pushed)]).toEqual([["second"], ["first", "second"]]);
  });

  test.for(["ACK", "FC"])("reaches the events' account with the form of $JS.%s that NATS 2.14 adds", async (kind) => {
    const subject = `$JS.${kind}._.hash.${EVENTS_STREAM}.audit.1`;
    const arrived: string[] = [];
    nats.events.nats.subscribe(subject, { max: 1, callback: (_, message) => void arrived.push(message.subject) });
    await nats.events.nats.flush();
    integration.nats.publish(subject);
    await expect.poll(() => arrived).toEqual([subject]);
    await expectRefused(integration, () => integration.nats.publish(subject.replace(EVENTS_STREAM, STATE_STREAM)));
  });

  test("asks a service a question", async () => {
    const ray = await nats.connect("ray-events");
    void answer(ray, statusQuestion("ray"), whileTestRuns(), () => ({ ready: true, waitingFor: [] }));
    await ray.nats.flush();
    expect(await ask(integration, statusQuestion("ray"), {})).toEqual({ ready: true, waitingFor: [] });
  });

  test.for(["remuda.state.>", "_INBOX.>", "_INBOX.watcher.>", "remuda.rpc.>", ">"])("cannot listen to %s", (subject) =>
    expectRefused(integration, () => integration.nats.subscribe(subject, { callback: () => undefined })),
  );

  const HARMFUL = [
    POD,
    "remuda.events.v1.trainjob.team.a.failed",
    ...[EVENTS_STREAM, STATE_STREAM].flatMap((stream) =>
      ["DELETE", "PURGE", "UPDATE", "MSG.DELETE"].map((verb) => `$JS.API.STREAM.${verb}.${stream}`),
    ),
  ];

  test.for([...HARMFUL, `$JS.API.CONSUMER.CREATE.${STATE_STREAM}`, "$JS.API.STREAM.CREATE.OWN"])(
    "cannot publish to %s",
    async (subject) => {
      await expectRefused(integration, () => integration.nats.publish(subject));
      await expectStreamsIntact();
    },
  );

  test.for(HARMFUL)("cannot aim a reply or a delivery at %s", async (reply) => {
    const { consumers } = integration.streams;
    await consumers.add(EVENTS_STREAM, { durable_name: "pull", ack_policy: AckPolicy.Explicit });
    const push = { deliver_subject: reply, headers_only: true, idle_heartbeat: nanos(100) };
    await consumers.add(EVENTS_STREAM, { ...push, ack_policy: AckPolicy.None }).catch(() => undefined);
    const requests = [
      [`$JS.API.CONSUMER.INFO.${EVENTS_STREAM}.pull`, ""],
      [`$JS.API.CONSUMER.MSG.NEXT.${EVENTS_STREAM}.pull`, '{"batch":3,"no_wait":true}'],
      [`$JS.ACK.${EVENTS_STREAM}.pull.1.1.1.1.0`, ""],
    ] as const;
    for (const [subject, body] of requests) {
      integration.nats.publish(subject, body, { reply });
      // Requests are served in order, so the answer to the same one shows that the first has had its effect.
      await integration.nats
        .request(subject, body, { timeout: 5000, noMux: true, reply: createInbox("_INBOX.integration") })
        .catch((error: { code: string }) => expect(error.code).toMatch(/^40[48]$/));
    }
    await expectStreamsIntact();
  });
});

test.for(["ray", "training", "gpu", "gc"])("%s cannot publish state, or a workload's event", async (service) => {
  const [state, events] = [await nats.connect(service), await nats.connect(`${service}-events`)];
  await expectRefused(state, () => state.nats.publish(POD, "a lie"));
  await expectRefused(events, () => events.nats.publish("remuda.events.v1.trainjob.team.a.failed"));
  await expectStreamsIntact();
});
