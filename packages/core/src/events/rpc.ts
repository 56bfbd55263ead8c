import type { Msg } from "nats";
import { z } from "zod";
import { untilAborted } from "../kube/retry.ts";
import { messageOf } from "../resources/index.ts";
import type { Bus } from "./bus.ts";
import { decode } from "./decode.ts";

/** A request that changes nothing. One that fails is answered with `{"error": "..."}`. */
export interface Question<Request = unknown, Reply = unknown> {
  subject: `remuda.rpc.${string}.${string}`;
  summary: string;
  request: z.ZodType<Request>;
  reply: z.ZodType<Reply>;
}

/** An inbox, or the subject that NATS puts in its place for a caller in another account. */
const REPLY_SUBJECT = /^_(INBOX|R_)\./;
const failure = z.object({ error: z.string() });

export async function ask<Request, Reply>(
  bus: Bus,
  question: Question<Request, Reply>,
  request: Request,
  timeoutMs = 2000,
): Promise<Reply> {
  const { data } = await bus.nats.request(question.subject, JSON.stringify(request), { timeout: timeoutMs });
  const refused = decode(failure, data);
  const reply = refused ? undefined : decode(question.reply, data);
  if (reply === undefined) throw new Error(`${question.subject}: ${refused?.error ?? "the reply is malformed"}`);
  return reply;
}

/** Answers a question until the signal aborts. */
export async function answer<Request, Reply>(
  bus: Bus,
  question: Question<Request, Reply>,
  signal: AbortSignal,
  reply: (request: Request) => Reply | Promise<Reply>,
): Promise<void> {
  async function respond(message: Msg): Promise<void> {
    // A reply subject is the caller's choice, and must not become a way to publish elsewhere under our name.
    if (!REPLY_SUBJECT.test(message.reply ?? "")) return bus.dropMalformed(message.subject);
    try {
      const request = decode(question.request, message.data);
      if (request === undefined) bus.dropMalformed(message.subject);
      const body = request === undefined ? { error: "the request is malformed" } : await reply(request);
      message.respond(JSON.stringify(body));
    } catch (error) {
      if (bus.connected) message.respond(JSON.stringify({ error: messageOf(error).slice(0, 1000) }));
    }
  }

  const subscription = bus.nats.subscribe(question.subject, {
    queue: "remuda",
    callback: (error, message) => {
      if (!error) void respond(message);
    },
  });
  await untilAborted(signal);
  subscription.unsubscribe();
}

/** Every service answers this while it leads. */
export function statusQuestion(service: string): Question<object, { ready: boolean; waitingFor: string[] }> {
  return {
    subject: `remuda.rpc.${service}.status`,
    summary: "Whether the service has a leader, and what that waits for.",
    request: z.object({}),
    reply: z.object({ ready: z.boolean(), waitingFor: z.array(z.string()) }),
  };
}
