import { EVENTS_STREAM, publish, STATE_STREAM, subscribe } from "@remuda/core/events";
import { findProgram, run } from "@remuda/sandbox";
import { consumerOpts } from "nats";
import { beforeAll, expect, test } from "vitest";
import { failure, useNats, whileTestRuns } from "../../support/nats.ts";
import { describeUnless } from "../../support/prerequisites.ts";

const minor = Number(/v2\.(\d+)/.exec(await run([await findProgram("nats-server"), "--version"]))?.[1]);
const missing = minor < 14 && "it needs nats-server 2.14 or later in the folder REMUDA_PROGRAMS";

describeUnless(missing, "with the second form of ack and flow-control subjects", () => {
  const nats = useNats({ featureFlags: { js_ack_fc_v2: true } });
  beforeAll(() => nats.reset());

  test.for(["integration", "gc-events"])("%s acknowledges events", async (user) => {
    const bus = await nats.connect(user);
    const { state } = await nats.events.streams.streams.info(EVENTS_STREAM);
    void subscribe(bus, { durable: user, since: new Date(0), signal: whileTestRuns() }, () => undefined);
    await publish(nats.events, failure(user));
    await expect
      .poll(async () => (await bus.streams.consumers.info(EVENTS_STREAM, user)).ack_floor.stream_seq)
      .toBe(state.last_seq + 1);
  });

  test("an integration reads more than flow control lets through unanswered", async () => {
    const count = 100;
    for (let i = 0; i < count; i++) await nats.events.jetstream.publish("remuda.events.v1.big", Buffer.alloc(2 ** 19));
    const { jetstream } = await nats.connect("integration");
    const hashes: unknown[] = [];
    const options = consumerOpts().orderedConsumer().bindStream(EVENTS_STREAM);
    for await (const message of await jetstream.subscribe("remuda.events.v1.big", options))
      if (hashes.push(message.info.account_hash) === count) break;
    expect(hashes.filter(Boolean)).toHaveLength(count);
  });

  test("a service may answer the mirror's flow control", async () => {
    const subject = `$JS.FC._.hash.${STATE_STREAM}.reader.1`;
    const arrived = nats.state.nats.subscribe(subject, { max: 1 });
    await nats.state.nats.flush();
    (await nats.connect("ray")).nats.publish(subject);
    for await (const message of arrived) expect(message.subject).toBe(subject);
  });
});
