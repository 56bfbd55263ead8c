// An answer comes from a user's pod. What it costs to read depends on how many values it has, more than on its length.
import { z } from "zod";

export const MOST_VALUES = 1_000_000;

/** Counts without parsing: each value in a list or map follows a comma or its opening bracket. */
export function hasTooManyValues(json: string): boolean {
  if (json.length <= MOST_VALUES) return false;
  let [values, isInText] = [0, false];
  for (let i = 0; i < json.length && values <= MOST_VALUES; i++) {
    const character = json[i];
    if (character === '"') isInText = !isInText;
    else if (character === "\\") i++;
    else if (!isInText && (character === "," || character === "[" || character === "{")) values++;
  }
  return values > MOST_VALUES;
}

/** As `z.array`, which would describe every wrong item where this stops at the first. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(z.unknown()).transform((values, context) => parseEach(item, values, context));
}

/** The same for `z.record`. */
export function mapOf<T>(key: z.ZodType<string>, value: z.ZodType<T>): z.ZodType<Record<string, T>> {
  const entry = z.tuple([key, value]);
  return z
    .record(z.string(), z.unknown())
    .transform((map, context) => Object.fromEntries(parseEach(entry, Object.entries(map), context)));
}

function parseEach<T>(schema: z.ZodType<T>, values: readonly unknown[], context: z.RefinementCtx): T[] {
  const items: T[] = [];
  for (const value of values) {
    const result = schema.safeParse(value);
    if (!result.success) {
      context.addIssue(result.error.message);
      break;
    }
    items.push(result.data);
  }
  return items;
}
