import { oncePerObject } from "../resources/collections.ts";
import type { ClaimGroup } from "../resources/gpu/claim.ts";
import { GpuClaim, MOST_GROUPS, MOST_MEMBERS } from "../resources/gpu/claim.ts";
import type { PodShape } from "../resources/index.ts";
import { InvalidSpec } from "../resources/invalid.ts";
import type { KubeObject } from "../resources/object.ts";
import type { PodTemplate } from "../resources/pod-template.ts";
import { AdmittedShapes } from "./admitted-shapes.ts";
import { shapeDigest } from "./gate.ts";
import { withoutNodeName } from "./pinning.ts";
import type { PodSet } from "./pod-set.ts";
import { shapeOf } from "./shape.ts";

/** A workload is reconciled many times with the same templates, and checking one is most of what that costs. */
const shapesOfTemplates = new WeakMap<PodTemplate, PodShape>();
const digestOf = oncePerObject(shapeDigest);

/** The groups of a claim for these pod sets, each with its template's own shape. */
export function claimGroupsOf(podSets: readonly PodSet[]): ClaimGroup[] {
  let pods = 0;
  return podSets.map(({ name, template, labels: added, field, count, minCount, step }, index) => {
    pods += count;
    if (pods > MOST_MEMBERS || (step ?? 0) > MOST_MEMBERS || index >= MOST_GROUPS) {
      throw new InvalidSpec(
        field,
        `a workload in a GpuQueue has at most ${MOST_MEMBERS} pods in ${MOST_GROUPS} groups`,
      );
    }
    const least = minCount === undefined ? undefined : Math.min(minCount, count);
    const labels = added ? { ...template.metadata?.labels, ...added } : template.metadata?.labels;
    const shape = shapesOfTemplates.get(template) ?? shapeOf(withoutNodeName(template), field);
    shapesOfTemplates.set(template, shape);
    return { name, count, minCount: least, step: step || undefined, shape, labels };
  });
}

/** A claim that seems never to fit may owe that to a LimitRange or a webhook that has since been changed. */
export function needsNewDryRun(claim: GpuClaim | undefined): boolean {
  const { phase, reason } = claim?.status?.lifecycle ?? {};
  return phase === "Queued" && reason === "NeverFits";
}

/** The groups with the shapes that admission gives their pods. A claim keeps its shapes while the templates stay. */
export function admittedGroups(
  shapes: AdmittedShapes,
  owner: KubeObject,
  podSets: readonly PodSet[],
  claim: GpuClaim | undefined,
): Promise<ClaimGroup[]> {
  const admit = async (group: ClaimGroup, { template }: PodSet): Promise<ClaimGroup> => {
    const digest = digestOf(group.shape);
    const stored = claim?.spec.groups.find(({ name }) => name === group.name);
    if (stored && claim?.status?.lifecycle?.phase === "Admitted" && isFromFirstRelease(stored, group.shape))
      return { ...group, shape: stored.shape, labels: undefined };
    const isSame = stored !== undefined && (stored.template ?? digestOf(stored.shape)) === digest;
    const known = isSame ? stored.shape : undefined;
    const answer = known && !needsNewDryRun(claim) ? known : await shapes.of(owner, template, group.shape);
    const shape = answer ?? known ?? group.shape;
    // A claim from a release that stored no labels is not rewritten for their sake.
    const labels = isSame && !stored.labels ? undefined : group.labels;
    return { ...group, shape, labels, template: digestOf(shape) === digest ? undefined : digest };
  };
  return Promise.all(claimGroupsOf(podSets).map((group, i) => admit(group, podSets[i] as PodSet)));
}

/**
 * Whether a stored group is what release 0.1.0, whose shapes had fewer fields, made of this template. A gang that runs
 * keeps that shape, because its Jobs go on making pods that carry its digest.
 */
function isFromFirstRelease(stored: ClaimGroup, shape: PodShape): boolean {
  const { requests, gpus, cards, nodeSelector, nodeAffinity, tolerations, onePerNode, priorityClassName } = shape;
  const asThen = { requests, gpus, cards, nodeSelector, nodeAffinity, tolerations, onePerNode, priorityClassName };
  return !stored.labels && !stored.template && shapeDigest(stored.shape) === shapeDigest(asThen);
}
