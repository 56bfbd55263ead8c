import type { Problem } from "@remuda/core/controller";
import type { ClaimGroup, Labels, PodShape, SpreadConstraint } from "@remuda/core/resources";
import { GpuClaim, sumBy } from "@remuda/core/resources";
import type { PodTraits } from "../ledger/node-info.ts";
import { traitsOfGroup } from "../ledger/traits.ts";
import { Demand, demandOf } from "../placement/demand.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import type { DeviceCatalog } from "./device-needs.ts";
import type { Storage } from "./volumes.ts";
import { exclusiveVolumesOf, volumeNeeds } from "./volumes.ts";

/** One group of a claim, ready to be placed. */
export interface PodSetInfo {
  group: ClaimGroup;
  /** The digest that its pods carry. */
  digest: string;
  /** What is booked for each pod: the group's shape, unless its real pods proved to be otherwise. */
  shape: PodShape;
  demand: Demand;
  traits: PodTraits;
  /** Under a required topology, a node of the domain that its members are in already. */
  beside: string | undefined;
  /** Why its pods cannot start anywhere yet. */
  problem: Problem | undefined;
  /** Why only kube-scheduler can tell where they may run. */
  unknown: string | undefined;
}

/** Labels that differ among a group's pods, or that only their Job gives them. */
const LATE_LABEL =
  /^(job-name|controller-uid|batch\.kubernetes\.io\/|jobset\.sigs\.k8s\.io\/|ray\.io\/worker-group-replica)/;

export function podSetInfos(claim: GpuClaim, storage: Storage, devices: DeviceCatalog): PodSetInfo[] {
  const { metadata, spec, status } = claim;
  const users = (name: string): number =>
    sumBy(spec.groups, ({ shape, count }) => (shape.volumeClaims?.includes(name) ? count : 0));

  return spec.groups.map((group) => {
    const { digest } = demandOf(group.shape);
    const shape = status?.observed?.[digest]?.shape ?? group.shape;
    const exclusiveVolumes = exclusiveVolumesOf(shape, metadata.namespace ?? "", storage);
    const traits = { ...traitsOfGroup(claim, group.name, digest, shape), exclusiveVolumes };
    const volumes = group.count > 0 ? volumeNeeds(shape, metadata.namespace ?? "", users, storage) : [];
    const volumeAffinity = volumes.flatMap(({ terms }) => (terms ? [terms] : []));
    const needs = devices.needsOf(shape, metadata.namespace ?? "", group.count);
    return {
      group,
      digest,
      shape,
      traits,
      beside: anchorOf(claim, group),
      demand: demandOf(volumeAffinity.length > 0 ? { ...needs.shape, volumeAffinity } : needs.shape),
      problem: volumes.find(({ problem }) => problem)?.problem ?? needs.problem,
      unknown: volumes.find(({ unknown }) => unknown)?.unknown ?? needs.unknown ?? unknownIn(shape, traits.labels),
    };
  });
}

function anchorOf({ spec, status }: GpuClaim, { name, shape: { topology } }: ClaimGroup): string | undefined {
  if (!topology?.required) return undefined;
  const shares = (other: ClaimGroup): boolean =>
    other.name === name || (topology.group !== undefined && other.shape.topology?.group === topology.group);
  const names = new Set(spec.groups.filter(shares).map((each) => each.name));
  return status?.members?.find(({ group, node, lost, evicted }) => names.has(group) && node && !lost && !evicted)?.node;
}

export function requestFor({ group, demand, traits, beside }: PodSetInfo, count: number): PodSetRequest {
  return { group: group.name, demand, traits, count, beside };
}

function unknownIn({ spread = [], podAffinity = [] }: PodShape, labels: Labels): string | undefined {
  // kube-scheduler would see one domain for a pinned pod, and so too few.
  const needsDomains = ({ minDomains = 1, nodeAffinityPolicy }: SpreadConstraint): boolean =>
    minDomains > 1 && nodeAffinityPolicy !== "Ignore";
  if (spread.some(needsDomains)) return "its topology spread has minDomains";

  const keys = podAffinity.flatMap(({ labelSelector: { matchLabels = {}, matchExpressions = [] } = {} }) => [
    ...Object.keys(matchLabels),
    ...matchExpressions.map(({ key }) => key),
  ]);
  const late = keys.find((key) => LATE_LABEL.test(key) && !Object.hasOwn(labels, key));
  return late && `its pod affinity selects by ${late}, which its pods are given later`;
}
