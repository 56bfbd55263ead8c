import { stringify } from "yaml";
import { escapeUnsafe, plain } from "./text.ts";

export interface Output {
  output?: "table" | "wide" | "json" | "yaml" | "csv" | "trace";
}

/** Prints `data` for programs or `forPeople()` for people, as the flag asks. */
export function print({ output }: Output, data: unknown, forPeople: () => string): void {
  const text = output === "json" ? toJson(data, 2) : output === "yaml" ? toYaml(data) : forPeople();
  if (text) console.log(text);
}

/** JSON leaves some of a terminal's control characters as they are; escaped, they mean the same. */
export function toJson(data: unknown, indent?: number): string {
  return escapeUnsafe(JSON.stringify(data, null, indent), "\n");
}

const ONE_LINE = { lineWidth: 0, blockQuote: false, doubleQuotedAsJSON: true, aliasDuplicateObjects: false };

export function toYaml(data: unknown): string {
  const text = stringify(data, { ...ONE_LINE, version: "1.1", directives: false });
  if (escapeUnsafe(text, "\n") === text) return text.trimEnd();
  // Only a double-quoted string can hold an escape.
  const quoted = stringify(data, { ...ONE_LINE, defaultStringType: "QUOTE_DOUBLE" });
  return escapeUnsafe(quoted, "\n").trimEnd();
}

/** A remark beside the result, which a pipe should not get. */
export function note(text: string): void {
  console.error(plain(text));
}
