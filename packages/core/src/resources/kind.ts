import type { z } from "zod";
import type { KubeObject } from "./object.ts";

/**
 * How much of an object the mirror and the caches keep.
 * - `whole`: all but `managedFields`.
 * - `trimmed`: only the fields that the schema names. Such an object can be patched, never updated.
 * - `metadata`: nothing else leaves the API server.
 * - `none`: never mirrored; read live.
 */
export type Mirroring = "whole" | "trimmed" | "metadata" | "none";

export interface PrinterColumn {
  name: string;
  type: "string" | "integer" | "number" | "boolean" | "date";
  jsonPath: string;
  /** Above 0, the column shows only with `-o wide`. */
  priority?: number;
}

/** A CEL rule, as `x-kubernetes-validations` holds it. */
export interface Rule {
  rule: string;
  message?: string;
  messageExpression?: string;
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

export interface CrdOptions {
  shortNames?: string[];
  categories?: string[];
  columns?: PrinterColumn[];
  /** Deprecated versions that are still served. Without a schema, one has that of the stored version. */
  olderVersions?: { name: string; schema?: z.ZodType }[];
}

export interface Kind<T extends KubeObject = KubeObject> {
  /** Empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly schema: z.ZodType<T>;
  readonly mirror: Mirroring;
  /** Present on kinds whose CRD is generated from `schema`. */
  readonly crd?: CrdOptions;
}

export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

type KindDefinition<T extends KubeObject> = Omit<Kind<T>, "namespaced" | "mirror"> &
  Partial<Pick<Kind<T>, "namespaced" | "mirror">>;

/** A kind is namespaced and mirrored whole unless it says otherwise. */
export function defineKind<T extends KubeObject>(definition: KindDefinition<T>): Kind<T> {
  return { namespaced: true, mirror: "whole", ...definition };
}

/** A namespaced kind that Kubernetes or another project defines. The schema need name only the fields that we read. */
export function builtinKind<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  mirror: Mirroring,
  schema: z.ZodType<T>,
): Kind<T> {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  return defineKind({ group, version, kind, plural, mirror, schema });
}

export function clusterScoped<T extends KubeObject>(kind: Kind<T>): Kind<T> {
  return { ...kind, namespaced: false };
}

export function apiVersionOf({ group, version }: Pick<Kind, "group" | "version">): string {
  return group ? `${group}/${version}` : version;
}

/** Whether an object or owner reference is of this kind, in any version. */
export function isKind(kind: Kind, candidate: { apiVersion: string; kind: string }): boolean {
  const slash = candidate.apiVersion.indexOf("/");
  return candidate.kind === kind.kind && candidate.apiVersion.slice(0, Math.max(slash, 0)) === kind.group;
}

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Reduces an object from the API server to what is mirrored and cached. */
export function slim<T extends KubeObject>(kind: Kind<T>, object: T): T {
  if (kind.mirror === "whole") {
    const { managedFields: _, ...metadata }: T["metadata"] & { managedFields?: unknown } = object.metadata;
    return { ...object, metadata };
  }
  const trimmed = kind.schema.parse(object);
  // This annotation holds a copy of the very contents that trimming leaves out.
  if (trimmed.metadata.annotations?.[LAST_APPLIED] !== undefined) delete trimmed.metadata.annotations[LAST_APPLIED];
  return trimmed;
}
