import { ClusterTrainingRuntime, type Manifest, TrainingRuntime, TrainJob, toCrd } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { losses, type Schema } from "../support/schemas.ts";
import { describeWithShared } from "../support/shared.ts";
import { trainerCrd } from "../support/training-crds.ts";

const rootOf = (crd: Manifest) =>
  (crd.spec as { versions: { schema: { openAPIV3Schema: Schema } }[] }).versions[0]!.schema.openAPIV3Schema;

const CASES = ["2.0.1", "2.1.0", "2.3.0"].flatMap((release) => [
  { release, ours: TrainJob, theirs: TrainJob },
  { release, ours: TrainingRuntime, theirs: TrainingRuntime },
  { release, ours: ClusterTrainingRuntime, theirs: TrainingRuntime },
]);

describeWithShared("the CRDs of Trainer", () => {
  test.for(CASES)("$release lose nothing in our $ours.kind", ({ release, ours, theirs }) => {
    const found = [...losses(rootOf(trainerCrd(release, theirs)), rootOf(toCrd(ours)), "")];
    // The API server never stores a job without a spec from any client of Trainer, whose webhook refuses one.
    expect(found.filter((loss) => loss !== ".spec is required")).toEqual([]);
  });
});
