import type { RuntimeBuilder, TrainJobBuilder } from "../../../../test/support/training.ts";
import type { ClaimSpecs } from "../frameworks/claimed-gpus.ts";
import { outlineOf } from "../template/outline.ts";
import { planOf } from "./plan.ts";

export * from "../../../../test/support/training.ts";

export function planFor(job: TrainJobBuilder, runtime: RuntimeBuilder, claims?: ClaimSpecs) {
  const plan = planOf(job.using(runtime).stored(), outlineOf(runtime.stored()), claims);
  const group = (name = "node") => plan.groups.find((each) => each.name === name)!;
  const container = (name = "node") => group(name).pod.spec.containers[0]!;
  return {
    ...plan,
    group,
    container,
    /** A variable that comes from the downward API has the value `<rank>`. */
    env: (name = "node") =>
      Object.fromEntries((container(name).env ?? []).map((each) => [each.name, each.value ?? "<rank>"])),
    objects: [...plan.files, ...plan.podGroups.map(({ child }) => child)].flatMap((child) =>
      "build" in child ? child.build() : [],
    ),
  };
}
