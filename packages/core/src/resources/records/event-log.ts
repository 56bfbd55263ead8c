import { z } from "zod";
import { openObject } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope } from "../object.ts";

const schema = z
  .object({
    ...envelope,
    spec: z.object({
      events: z.array(openObject).describe("CloudEvents, oldest first, as they were published on NATS."),
    }),
  })
  .describe("A page of one namespace's lifecycle events, for those who may read the namespace. Remuda writes it.");

export type EventLog = z.infer<typeof schema>;
export const EventLog = defineKind({
  group: "remuda.dev",
  version: "v1alpha1",
  kind: "EventLog",
  plural: "eventlogs",
  mirror: "none",
  schema,
  crd: {},
});
