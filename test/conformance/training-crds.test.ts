import { ClusterTrainingRuntime, type Manifest, TrainingRuntime, TrainJob, toCrd } from "@remuda/core/resources";
import { describe, expect, test } from "vitest";
import { hasShared } from "../support/shared.ts";
import { trainerCrd } from "../support/training-crds.ts";

interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
  required?: string[];
  enum?: string[];
  [keyword: string]: unknown;
}

const rootOf = (crd: Manifest) =>
  (crd.spec as { versions: { schema: { openAPIV3Schema: Schema } }[] }).versions[0]!.schema.openAPIV3Schema;

/** Each way in which `ours` would lose, refuse or merge differently what `theirs` stores. */
function* losses(theirs: Schema, ours: Schema | undefined, path: string): Generator<string> {
  if (!ours) return yield `${path} is missing`;
  if (ours.type !== theirs.type && !ours["x-kubernetes-int-or-string"]) yield `${path} has type ${ours.type}`;
  if (theirs.default !== undefined && ours.default !== theirs.default) yield `${path} has another default`;
  const listing = (schema: Schema) =>
    JSON.stringify([schema["x-kubernetes-list-type"] ?? "atomic", schema["x-kubernetes-list-map-keys"]]);
  if (listing(ours) !== listing(theirs)) yield `${path} is another type of list`;
  if (ours.enum && theirs.enum?.some((value) => !ours.enum?.includes(value))) yield `${path} lacks a value`;
  for (const key of ours.required ?? []) if (!theirs.required?.includes(key)) yield `${path}.${key} is required`;
  if (theirs.items) yield* losses(theirs.items, ours.items, `${path}[]`);
  for (const [key, field] of Object.entries(theirs.properties ?? {})) {
    const own = ours.properties?.[key];
    if (own || !ours["x-kubernetes-preserve-unknown-fields"]) yield* losses(field, own, `${path}.${key}`);
  }
}

describe.skipIf(!hasShared).for(["2.0.1", "2.1.0", "2.3.0"])("the CRDs of Trainer %s", (release) => {
  test.for([
    [TrainJob, TrainJob],
    [TrainingRuntime, TrainingRuntime],
    [ClusterTrainingRuntime, TrainingRuntime],
  ] as const)("lose nothing in our $0.kind", ([ours, theirs]) => {
    const found = [...losses(rootOf(trainerCrd(release, theirs)), rootOf(toCrd(ours)), "")];
    // The API server never stores a job without a spec from any client of Trainer, whose webhook refuses one.
    expect(found.filter((loss) => loss !== ".spec is required")).toEqual([]);
  });
});
