import { z } from "zod";
import { type KubeObject, lifecycle, objectMeta } from "../resources/index.ts";
import { decode } from "./decode.ts";
import { markerSubject, stateSubject } from "./subjects.ts";

const identity = objectMeta.pick({ name: true, namespace: true, uid: true, resourceVersion: true }).extend({
  resourceVersion: z.string().regex(/^\d+$/),
});
export type Identity = z.infer<typeof identity>;

const whole = z.object({ apiVersion: z.string(), kind: z.string(), metadata: identity });

export const marker = z.object({
  is: z.literal("marker"),
  state: z.enum(["syncing", "synced"]),
  epoch: z.string().describe("Changes whenever the watcher starts over, so that readers check their caches again."),
  versions: z.record(z.string(), z.string()).describe("Where each watch resumes, by namespace; `*` is all of them."),
  at: z.iso.datetime().describe("When the mirror was last known to be current."),
  fields: z.string().optional().describe("A digest of the schema by which the kind's objects were trimmed."),
  retentionSeconds: z.number().describe("How long tombstones are kept."),
});
export type Marker = z.infer<typeof marker>;

/** What `remuda.state.>` carries. It is private to the services of one release. */
export const stateMessage = z.discriminatedUnion("is", [
  // Checked and not copied: the cache goes on to check the object against its kind's own schema.
  z.object({ is: z.literal("object"), object: z.custom<KubeObject>((value) => whole.safeParse(value).success) }),
  z.object({ is: z.literal("stub"), metadata: identity, lifecycle: lifecycle.optional() }),
  z.object({ is: z.literal("tombstone"), metadata: identity }),
  marker,
]);
export type StateMessage = z.infer<typeof stateMessage>;

/** Undefined if the message is malformed, or is about something else than its subject names. */
export function decodeState(plural: string, subject: string, data: Uint8Array): StateMessage | undefined {
  const message = decode(stateMessage, data);
  if (!message) return undefined;
  if (message.is === "marker") return subject === markerSubject(plural) ? message : undefined;
  const { metadata } = message.is === "object" ? message.object : message;
  return subject === stateSubject(plural, metadata) ? message : undefined;
}
