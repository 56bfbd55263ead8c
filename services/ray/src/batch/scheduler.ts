import {
  groupBy,
  type Kind,
  type Manifest,
  type PodSpec,
  type RayCluster,
  sumQuantities,
} from "@remuda/core/resources";
import type { Requests } from "@remuda/core/workload";

export const GANG_ENABLED = "ray.io/gang-scheduling-enabled";
export const SUBMITTER_GROUP = "submittergroup";

/** What a scheduler needs to know of a pod before it exists. */
export interface PodNeeds extends Pick<PodSpec, "nodeSelector" | "tolerations" | "affinity"> {
  requests: Requests;
}

/** The head, one group of workers, or a RayJob's submitter. */
export interface Member {
  group: string;
  needs: PodNeeds;
  /** Pods wanted now. */
  count: number;
  /** Pods at `minReplicas`. */
  minCount: number;
}

export interface Marks {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** How one batch scheduler is told that a cluster's pods belong together. The names are those that KubeRay uses. */
export interface BatchScheduler {
  schedulerName: string;
  /** Whether it can hold room for a submitter, whose pod is made only once the others run. */
  takesSubmitter: boolean;
  marks(cluster: RayCluster, members: readonly Member[], group: string): Marks;
  podGroup?: {
    kind: Kind;
    name(cluster: RayCluster): string;
    /** Undefined for a cluster that should have none. */
    contents(
      cluster: RayCluster,
      members: readonly Member[],
    ): { annotations?: Manifest["metadata"]["annotations"]; spec: object } | undefined;
  };
}

/** Those of the cluster's labels that it has, each under the key that it is mapped to. */
export function copiedLabels({ metadata }: RayCluster, keys: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(keys).flatMap(([from, to]) => (metadata.labels?.[from] ? [[to, metadata.labels[from]]] : [])),
  );
}

export function wantsGang({ metadata }: RayCluster): boolean {
  return metadata.labels?.[GANG_ENABLED] !== undefined;
}

/** What `podsOf` pods of each member ask for together, as quantities. */
export function totalRequests(members: readonly Member[], podsOf: (member: Member) => number): Record<string, string> {
  const terms = members.flatMap((member) =>
    Object.entries(member.needs.requests).map(([name, amount]) => ({
      name,
      quantity: quantityOf(name, amount),
      times: podsOf(member),
    })),
  );
  const byResource = groupBy(
    terms.filter(({ times }) => times > 0),
    ({ name }) => name,
  );
  return Object.fromEntries([...byResource].map(([name, own]) => [name, sumQuantities(own)]));
}

function quantityOf(resource: string, amount: number): string {
  if (resource === "cpu") return `${amount}m`;
  return amount % 2 ** 20 === 0 ? `${amount / 2 ** 20}Mi` : String(amount);
}

/** The size of a PodGroup. A submitter's room is held, but the gang cannot wait for a pod that waits for the gang. */
export function podGroupSize(
  { spec }: RayCluster,
  members: readonly Member[],
): { minMember: number; minResources: Record<string, string> } {
  const podsOf = ({ count, minCount }: Member): number => (spec.enableInTreeAutoscaling ? minCount : count);
  const minMember = members.reduce((sum, member) => sum + (member.group === SUBMITTER_GROUP ? 0 : podsOf(member)), 0);
  return { minMember, minResources: totalRequests(members, podsOf) };
}
