import { z } from "zod";
import { isRecord } from "./json.ts";
import type { Kind } from "./kind.ts";
import type { Manifest } from "./object.ts";

type JsonSchema = Record<string, unknown>;

/** The CustomResourceDefinition of a kind, from its zod type. */
export function toCrd(kind: Kind): Manifest {
  const { shortNames, categories, columns, olderVersions = [] } = kind.crd ?? {};
  const version = (name: string, schema: z.ZodType): JsonSchema => {
    const openAPIV3Schema = toRootSchema(schema);
    const hasStatus = isRecord(openAPIV3Schema.properties) && "status" in openAPIV3Schema.properties;
    return {
      name,
      served: true,
      storage: name === kind.version,
      ...(name !== kind.version && { deprecated: true }),
      ...(hasStatus && { subresources: { status: {} } }),
      ...(columns && { additionalPrinterColumns: columns }),
      schema: { openAPIV3Schema },
    };
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${kind.plural}.${kind.group}` },
    spec: {
      group: kind.group,
      scope: kind.namespaced ? "Namespaced" : "Cluster",
      names: {
        kind: kind.kind,
        listKind: `${kind.kind}List`,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        ...(shortNames && { shortNames }),
        ...(categories && { categories }),
      },
      versions: [
        version(kind.version, kind.schema),
        ...olderVersions.map((older) => version(older.name, older.schema ?? kind.schema)),
      ],
    },
  };
}

function toRootSchema(schema: z.ZodType): JsonSchema {
  const { required, properties, ...root } = structural(z.toJSONSchema(schema, { target: "openapi-3.0", io: "input" }));
  const stillRequired = Array.isArray(required) && required.includes("spec") && { required: ["spec"] };
  // The API server owns the envelope and refuses a schema that describes metadata.
  return {
    ...root,
    ...stillRequired,
    properties: { ...(isRecord(properties) && properties), metadata: { type: "object" } },
  };
}

const IMPLIED_BOUNDS = new Set<unknown>([-(2 ** 31), 2 ** 31 - 1, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER]);

/** Rewrites zod's JSON Schema into the structural subset that the API server accepts. */
function structural(node: unknown): JsonSchema {
  const { properties, items, additionalProperties, propertyNames: _, ...rest } = isRecord(node) ? node : {};
  const schema: JsonSchema = rest;
  if (IMPLIED_BOUNDS.has(schema.minimum)) delete schema.minimum;
  if (IMPLIED_BOUNDS.has(schema.maximum)) delete schema.maximum;
  if (schema["x-kubernetes-int-or-string"]) return { ...schema, anyOf: [{ type: "integer" }, { type: "string" }] };
  if (schema.type === undefined) {
    delete schema.anyOf;
    return { ...schema, "x-kubernetes-preserve-unknown-fields": true };
  }
  if (isRecord(properties) && Object.keys(properties).length > 0) {
    schema.properties = Object.fromEntries(Object.entries(properties).map(([key, field]) => [key, structural(field)]));
  }
  if (items !== undefined) schema.items = structural(items);
  if (isRecord(additionalProperties)) {
    if (Object.keys(additionalProperties).length === 0) schema["x-kubernetes-preserve-unknown-fields"] = true;
    else schema.additionalProperties = structural(additionalProperties);
  }
  return schema;
}
