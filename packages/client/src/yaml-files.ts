// Files that users write. Every error names the file and the line.
import { messageOf } from "@remuda/core/resources";
import {
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type SchemaOptions,
} from "yaml";
import type { z } from "zod";

export interface YamlDocument {
  value: unknown;
  /** `file:line` of the field at a path, or of the nearest one above it that is there. */
  place: (path?: readonly PropertyKey[]) => string;
}

/** The documents that are not empty. */
export function readDocuments(
  file: string,
  text: string,
  options: SchemaOptions & { version?: "1.1" },
): YamlDocument[] {
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  return parseAllDocuments(text, { ...options, lineCounter, prettyErrors: false, logLevel: "silent" }).flatMap(
    (document) => {
      const [error] = document.errors;
      if (error) throw new Error(`${at(error.pos[0])}: ${error.message}`);
      const place = (path: readonly PropertyKey[] = []): string => at(offsetOf(document, path));
      try {
        const value: unknown = document.toJS();
        return value === null || value === "" ? [] : [{ value, place }];
      } catch (cause) {
        throw new Error(`${place()}: ${messageOf(cause)}`);
      }
    },
  );
}

function offsetOf({ contents }: Document.Parsed, path: readonly PropertyKey[]): number {
  let node: unknown = contents;
  let offset = contents?.range[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const marker = pair?.key ?? node;
    offset = (isNode(marker) ? marker.range?.[0] : undefined) ?? offset;
  }
  return offset;
}

export function checkDocument<T>({ value, place }: YamlDocument, schema: z.ZodType<T>): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const path = [...(issue?.path ?? []), ...(issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [])];
  throw new Error([place(path), path.join("."), issue?.message].filter(Boolean).join(": "));
}

/** One map of settings. Every value is read as text, so that `1.10` and `no` stay as they were typed. */
export function readSettingsFile<T>(file: string, text: string, schema: z.ZodType<T>): T {
  const [first = { value: {}, place: () => file }, second] = readDocuments(file, text, {
    schema: "failsafe",
    merge: true,
  });
  if (second) throw new Error(`${second.place()}: a second document begins here; put all the settings in one`);
  return checkDocument(first, schema);
}
