import { z } from "zod";
import type { Rule } from "./kind.ts";

export const int32 = z.int32().meta({ format: "int32" });
export const int64 = z.number().meta({ type: "integer", format: "int64" });
export const dateTime = z.string().meta({ format: "date-time" });
export const intOrString = z.union([z.number(), z.string()]).meta({ "x-kubernetes-int-or-string": true });

/** A block that the CRD leaves open, such as a pod template. Read it with `readField` before use. */
export const openObject = z.record(z.string(), z.unknown());
export type OpenObject = z.infer<typeof openObject>;

/** Metadata that puts CEL rules in the CRD: `schema.meta(rules({ rule, message }))`. */
export function rules(...all: Rule[]): { "x-kubernetes-validations": Rule[] } {
  return { "x-kubernetes-validations": all };
}

/** Metadata that makes a list merge by these keys under server-side apply. */
export function keyedBy(...keys: string[]): {
  "x-kubernetes-list-type": "map";
  "x-kubernetes-list-map-keys": string[];
} {
  return { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys };
}
