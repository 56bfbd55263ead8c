export interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  enum?: unknown[];
  [keyword: string]: unknown;
}

const listType = (schema: Schema) =>
  JSON.stringify([schema["x-kubernetes-list-type"] ?? "atomic", schema["x-kubernetes-list-map-keys"]]);

/** Each way in which `after` would lose, refuse or merge differently what `before` accepts. */
export function* losses(before: Schema, after: Schema | undefined, path = ""): Generator<string> {
  if (!after) return yield `${path} is missing`;
  if (String(after.type) !== String(before.type) && !after["x-kubernetes-int-or-string"])
    yield `${path} has type ${after.type}`;
  if (before.default !== undefined && JSON.stringify(after.default) !== JSON.stringify(before.default))
    yield `${path} has another default`;
  if (listType(after) !== listType(before)) yield `${path} is another type of list`;
  if (after.enum && before.enum?.some((value) => !after.enum?.includes(value))) yield `${path} lacks a value`;
  for (const key of after.required ?? []) if (!before.required?.includes(key)) yield `${path}.${key} is required`;
  if (before.items) yield* losses(before.items, after.items, `${path}[]`);
  if (typeof before.additionalProperties === "object" && typeof after.additionalProperties === "object")
    yield* losses(before.additionalProperties, after.additionalProperties, `${path}.*`);
  for (const [key, field] of Object.entries(before.properties ?? {})) {
    const own = after.properties?.[key];
    if (own || !after["x-kubernetes-preserve-unknown-fields"]) yield* losses(field, own, `${path}.${key}`);
  }
}
