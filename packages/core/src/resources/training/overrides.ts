import { z } from "zod";
import { dateTime, int64, keyedBy, openObject, rules } from "../fields.ts";
import { stringMap } from "../object.ts";
import { byName, embeddedMeta, immutable, localReference, namedBlock, text } from "./fields.ts";

const targetJobs = z.array(z.object({ name: z.string() })).describe("The entries of replicatedJobs to change.");

const containerOverride = z.object({
  name: z.string(),
  env: byName(namedBlock).optional(),
  volumeMounts: byName(namedBlock).optional(),
});

const podOverride = z.object({
  serviceAccountName: z.string().optional(),
  nodeSelector: stringMap.optional(),
  tolerations: z.array(openObject).optional(),
  volumes: byName(namedBlock).optional(),
  schedulingGates: byName(z.object({ name: z.string() })).optional(),
  initContainers: byName(containerOverride).optional(),
  containers: byName(containerOverride).optional(),
});

export const podSpecOverrides = z
  .array(podOverride.extend({ targetJobs }))
  .describe("Changes to the runtime's pods, as Trainer 2.0 wrote them.");

export const podTemplateOverrides = z
  .array(
    z.object({
      targetJobs,
      metadata: embeddedMeta.optional(),
      spec: podOverride
        .extend({ affinity: openObject.optional(), imagePullSecrets: byName(localReference).optional() })
        .optional(),
    }),
  )
  .describe("Changes to the runtime's pods, as Trainer 2.1 wrote them.");

const fixed = rules(immutable);

const containerPatches = byName(
  z.object({
    name: text(253, 1),
    env: byName(namedBlock, 128).optional(),
    volumeMounts: byName(namedBlock, 128).optional(),
    securityContext: openObject.optional(),
  }),
  64,
).meta(fixed);

const podPatch = z.object({
  nodeSelector: stringMap.optional(),
  affinity: openObject.optional(),
  tolerations: z.array(openObject).meta({ maxItems: 128 }).optional(),
  schedulingGates: byName(z.object({ name: z.string() }), 16).optional(),
  serviceAccountName: text(253).meta(fixed).optional(),
  volumes: byName(namedBlock, 128).meta(fixed).optional(),
  imagePullSecrets: byName(localReference, 64).meta(fixed).optional(),
  securityContext: openObject.meta(fixed).optional(),
  initContainers: containerPatches.optional(),
  containers: containerPatches.optional(),
  terminationGracePeriodSeconds: int64.meta({ minimum: 0, ...fixed }).optional(),
});

const template = <Spec extends z.ZodType>(spec: Spec) =>
  z.object({ metadata: embeddedMeta.optional(), spec: spec.optional() }).optional();

const groupPatch = z.object({ name: text(253, 1), template: template(z.object({ template: template(podPatch) })) });

export const runtimePatches = z
  .array(
    z.object({
      manager: text(253, 1).meta(fixed).describe("Who owns this entry, such as example.com/platform."),
      time: dateTime.optional(),
      trainingRuntimeSpec: z
        .object({ template: template(z.object({ replicatedJobs: byName(groupPatch, 100).optional() })) })
        .optional(),
    }),
  )
  .meta({ ...keyedBy("manager"), maxItems: 16 })
  .describe("Changes to the runtime's template, applied in order, as Trainer writes them from 2.2.");
