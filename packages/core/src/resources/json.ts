import { createHash } from "node:crypto";
import type { z } from "zod";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Equality as the API server sees it: key order is irrelevant, and an undefined field is an absent one. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  if (!isRecord(a) || !isRecord(b)) return false;
  // A key may be a name that a user chose, such as `constructor`.
  for (const key in a) if (!sameJson(a[key], Object.hasOwn(b, key) ? b[key] : undefined)) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

/** Whether `actual` holds everything in `wanted`. Maps may have more keys; lists must pair up. */
export function containsJson(actual: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items = actual ?? [];
    return Array.isArray(items) && items.length === wanted.length && wanted.every((w, i) => containsJson(items[i], w));
  }
  if (isRecord(wanted)) {
    const fields = actual ?? {};
    return isRecord(fields) && Object.keys(wanted).every((key) => containsJson(fields[key], wanted[key]));
  }
  return wanted === undefined || actual === (wanted ?? undefined);
}

/** Drops null fields at every depth. YAML gives null for `env:` with nothing after it, and that means absent. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const present = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(present.map(([key, field]) => [key, withoutNulls(field)]));
}

/** A hex digest that does not depend on key order. */
export function hashJson(value: unknown, length = 16): string {
  const canonical = JSON.stringify(value, (_, field: unknown) =>
    isRecord(field) ? Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1))) : field,
  );
  return createHash("sha256").update(canonical).digest("hex").slice(0, length);
}

/** Undefined unless the text is JSON that passes the schema. */
export function parseJson<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text ?? "")).data;
  } catch {
    return undefined;
  }
}

/** Writes each character that `pattern` matches as `\uXXXX`, which means the same in JSON. */
export function escapeUnicode(text: string, pattern: RegExp): string {
  return text.replace(pattern, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
