import {
  CLAIM_EVENTS,
  DEVICE_EVENTS,
  EVENTS_PREFIX,
  EVENTS_STREAM,
  type Question,
  remudaEvent,
  statusQuestion,
  WORKLOAD_EVENTS,
} from "@remuda/core/events";
import { workloadKinds } from "@remuda/core/resources";
import { z } from "zod";
import manifest from "../../package.json" with { type: "json" };
import { declarations } from "../support/services.ts";

export const questions: Question[] = declarations.flatMap(({ service, answers = [] }) => [
  statusQuestion(service),
  ...answers,
]);

const NAMES = {
  namespace: { description: "The object's namespace." },
  name: { description: "The object's name, with `_` for each dot." },
};
const STREAMS = {
  workload: {
    address: "{kind}.{namespace}.{name}.{type}",
    parameters: {
      kind: { enum: workloadKinds.map(({ kind }) => kind.toLowerCase()) },
      ...NAMES,
      type: { enum: WORKLOAD_EVENTS },
    },
  },
  claim: { address: "gpuclaim.{namespace}.{name}.{type}", parameters: { ...NAMES, type: { enum: CLAIM_EVENTS } } },
  device: { address: "gpudevice._.{name}.{type}", parameters: { name: NAMES.name, type: { enum: DEVICE_EVENTS } } },
  collected: {
    address: "{kind}.{namespace}.{name}.collected",
    parameters: { kind: { description: "The removed object's kind, in lower case." }, ...NAMES },
  },
  gap: { address: "watcher._._.gap" },
};

const ref = (path: string) => ({ $ref: `#/${path}` });

function message(schema: z.ZodType) {
  const { $schema: _, ...payload } = z.toJSONSchema(schema, { target: "draft-7", io: "input" });
  return { payload };
}

/** Remuda's public messages, as an AsyncAPI document. */
export function asyncApi() {
  const channels: Record<string, object> = {};
  const operations: Record<string, object> = {};
  for (const [id, { address, ...rest }] of Object.entries(STREAMS)) {
    channels[id] = {
      address: `${EVENTS_PREFIX}.${address}`,
      ...rest,
      messages: { event: ref("components/messages/event") },
    };
    operations[id] = { action: "send", channel: ref(`channels/${id}`) };
  }
  for (const { subject, summary, request, reply } of questions) {
    const id = subject.split(".").slice(2).join("-");
    channels[id] = { address: subject, messages: { request: message(request) } };
    channels[`${id}-reply`] = { address: null, messages: { reply: message(reply) } };
    operations[id] = {
      action: "receive",
      summary,
      channel: ref(`channels/${id}`),
      reply: { channel: ref(`channels/${id}-reply`) },
    };
  }
  return {
    asyncapi: "3.0.0",
    info: {
      title: "Remuda",
      version: manifest.version,
      description: `Events are stored in the JetStream stream ${EVENTS_STREAM}. Payloads only ever gain fields.`,
    },
    defaultContentType: "application/json",
    channels,
    operations,
    components: { messages: { event: message(remudaEvent) } },
  };
}
