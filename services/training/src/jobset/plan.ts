import { InvalidSpec, type JobSet, orInvalid } from "@remuda/core/resources";
import type { Planned } from "../engine/engine.ts";
import { checkTopology, withExclusivePlacement } from "../engine/exclusive.ts";
import { checkInPlace } from "../engine/in-place.ts";
import type { Plan } from "../engine/run.ts";
import { checkSizes, coordinatorOf } from "../engine/sizes.ts";
import { volumeClaims } from "../engine/volume-claims.ts";
import { checkLabel, checkLayout } from "../template/checks.ts";
import { type Layout, layoutOf } from "../template/outline.ts";
import { applyPatches } from "../template/patch.ts";

/** A JobSet's plan, or what is wrong with its spec. */
export function planOf(jobSet: JobSet): Planned {
  const layout = orInvalid(() => layoutOf(jobSet.spec, { noun: "JobSet", at: (path) => `spec.${path}` }));
  if (layout instanceof InvalidSpec) return { plan: layout };
  const plan = orInvalid(() => completed(jobSet, layout));
  return { plan, layout: plan instanceof InvalidSpec ? layout : plan };
}

function completed(jobSet: JobSet, layout: Layout): Plan {
  const { name, annotations } = jobSet.metadata;
  checkLabel(name, "metadata.name");
  checkTopology(annotations, "metadata.annotations");
  checkLayout(layout);
  checkSizes(jobSet, layout);
  checkInPlace(layout);
  const { claims, patches } = volumeClaims(jobSet, layout);
  const groups = withExclusivePlacement(applyPatches(layout.groups, patches), annotations);
  return {
    ...layout,
    groups,
    coordinator: coordinatorOf(jobSet, layout),
    claims,
    podGroups: [],
    files: [],
    warnings: [],
  };
}
