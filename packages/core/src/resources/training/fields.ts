import { z } from "zod";
import { int32, intOrString, keyedBy, rules } from "../fields.ts";
import type { Rule } from "../kind.ts";
import { stringMap } from "../object.ts";

// Limits are CRD metadata and not zod checks: Trainer 2.0 had none, and what it stored must stay readable.

export const TRAINER_API = { group: "trainer.kubeflow.org", version: "v1alpha1" };

export const immutable: Rule = { rule: "self == oldSelf", message: "cannot be changed" };

/** A rule that Trainer's CRDs lack. A value that is stored already passes. */
export function unlessStored(rule: string, message: string): Rule {
  return { rule: `(${rule}) || (oldSelf.hasValue() && oldSelf.value() == self)`, message, optionalOldSelf: true };
}

export function text(maxLength: number, minLength?: number): z.ZodString {
  return z.string().meta({ maxLength, ...(minLength && { minLength }) });
}

/** A list that merges by name. */
export function byName<Item extends z.ZodType>(item: Item, maxItems?: number): z.ZodArray<Item> {
  return z.array(item).meta({ ...keyedBy("name"), ...(maxItems && { maxItems }) });
}

/** A Kubernetes type, such as a volume, of which the CRD checks only the name. */
export const namedBlock = z.looseObject({ name: z.string() });

export const localReference = z.object({ name: z.string().default("") }).meta({ "x-kubernetes-map-type": "atomic" });

export const positiveCount = int32.meta(rules(unlessStored("self >= 1", "must be at least 1")));

export const processCount = intOrString.meta(
  rules(
    unlessStored(
      "type(self) == int ? self >= 1 : self in ['auto', 'cpu', 'gpu']",
      "must be auto, cpu, gpu or a whole number of at least 1",
    ),
  ),
);

export const embeddedMeta = z.object({
  name: z.string().optional(),
  namespace: z.string().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  finalizers: z.array(z.string()).optional(),
});
