import type { z } from "zod";

const utf8 = new TextDecoder();

/** A message's JSON body, or undefined if it is not what the schema describes. */
export function decode<T>(schema: z.ZodType<T>, data: Uint8Array): T | undefined {
  try {
    return schema.parse(JSON.parse(utf8.decode(data)));
  } catch {
    return undefined;
  }
}
