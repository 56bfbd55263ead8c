import type { Labels } from "@remuda/core/resources";
import { drainSecondsOf } from "./drain.ts";
import type { Group } from "./groups.ts";
import { meaningHash } from "./spec-hash.ts";

/** On a worker: the `groupHash` that it was made from. */
export const GROUP_HASH = "remuda.dev/group-hash";

/** A digest of what the user wrote for a group's pods. A change to what it returns would replace every rolling worker. */
export function groupHash(group: Group, annotations: Labels | undefined): string {
  const { rayStartParams, resources, labels } = group.spec;
  return meaningHash({
    template: group.template,
    rayStartParams,
    resources,
    labels,
    drain: drainSecondsOf(group, annotations),
  });
}
