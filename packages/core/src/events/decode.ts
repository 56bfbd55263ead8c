import type { z } from "zod";
import { parseJson } from "../resources/index.ts";

const utf8 = new TextDecoder();

/** A message's JSON body, or undefined if it is not what the schema describes. */
export function decode<T>(schema: z.ZodType<T>, data: Uint8Array): T | undefined {
  return parseJson(schema, utf8.decode(data));
}
