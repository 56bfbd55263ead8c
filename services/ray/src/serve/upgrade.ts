import { type Manifest, type RayCluster, type RayClusterSpec, type RayService, sameJson } from "@remuda/core/resources";
import { HASH_VERSION, HASHED_BY, specHash } from "../cluster/spec-hash.ts";
import { GATEWAY_BACKEND } from "../names.ts";
import { newClusterName, ownedCluster } from "../owned-cluster.ts";
import { FULL_MINIMUMS, fullGroups, groupsAt } from "./incremental/capacity.ts";
import { resized, SIZED_FROM, sizesStamp } from "./sizes.ts";

const CONFIG_HASH = "ray.io/hash-without-replicas-and-workers-to-delete";
const GROUP_COUNT = "ray.io/num-worker-groups";

/** The names of the cluster that takes requests, and of the one that is being prepared. */
export interface Roles {
  active?: string | undefined;
  pending?: string | undefined;
}

export function storedRoles({ status }: RayService): Roles {
  return {
    active: status?.activeServiceStatus?.rayClusterName || undefined,
    pending: status?.pendingServiceStatus?.rayClusterName || undefined,
  };
}

/** The annotations that say which config a cluster was made from. */
type Stamp = Record<string, string>;

function stampOf(config: RayClusterSpec): Stamp {
  return {
    [CONFIG_HASH]: specHash(config),
    [GROUP_COUNT]: String(config.workerGroupSpecs?.length ?? 0),
    [HASHED_BY]: HASH_VERSION,
  };
}

/**
 * What config a cluster was made from. For one that another operator stamped, that is the present config, unless it
 * is known to be older: it is being replaced, or the service has an edit that its status has not seen.
 */
function madeFrom(service: RayService, { metadata, spec }: RayCluster): Stamp {
  const { [CONFIG_HASH]: hash = "", [GROUP_COUNT]: groups = "", [HASHED_BY]: hashedBy } = metadata.annotations ?? {};
  if (hashedBy === HASH_VERSION) return { [CONFIG_HASH]: hash, [GROUP_COUNT]: groups, [HASHED_BY]: hashedBy };
  const { active, pending } = storedRoles(service);
  const { generation = 0 } = service.metadata;
  const older =
    (metadata.name === active && pending !== undefined) ||
    (service.status?.observedGeneration ?? generation) < generation;
  return stampOf(older ? spec : service.spec.rayClusterConfig);
}

/** Whether the cluster is what the config describes, or lacks only worker groups at its end. */
export function fits(service: RayService, cluster: RayCluster): boolean {
  const config = service.spec.rayClusterConfig;
  const stamp = madeFrom(service, cluster);
  const workerGroupSpecs = config.workerGroupSpecs?.slice(0, Number(stamp[GROUP_COUNT]));
  return specHash({ ...config, workerGroupSpecs }) === stamp[CONFIG_HASH];
}

export interface Clusters {
  active: RayCluster | undefined;
  pending: RayCluster | undefined;
  /** Whether the pending name is held by a cluster that is being deleted. */
  pendingIsGoing: boolean;
}

/** The roles that the config calls for. A new name is stored before its cluster is created. */
export function rolesFor(
  service: RayService,
  pending: string | undefined,
  clusters: Clusters,
  upgrades: boolean,
): Roles {
  const active = clusters.active?.metadata.name;
  if (clusters.active && (!upgrades || fits(service, clusters.active))) return { active };
  const stays = pending && !clusters.pendingIsGoing && (!clusters.pending || fits(service, clusters.pending));
  return { active, pending: stays ? pending : newClusterName(service) };
}

/** `capacity` is given under the incremental strategy. A cluster that starts below 100 leaves its size to the autoscaler. */
export function serviceCluster(service: RayService, name: string, capacity?: number): Manifest {
  const config = service.spec.rayClusterConfig;
  const { groups, fullMinimums } = groupsAt(config.workerGroupSpecs ?? [], capacity ?? 100);
  const workerGroupSpecs = (capacity ?? 100) < 100 ? groups.map((group) => ({ ...group, replicas: 0 })) : groups;
  const annotations = {
    ...stampOf(config),
    [SIZED_FROM]: sizesStamp(config),
    ...(capacity !== undefined && { [GATEWAY_BACKEND]: "true" }),
    ...(fullMinimums && { [FULL_MINIMUMS]: fullMinimums }),
  };
  return ownedCluster(service, { ...config, workerGroupSpecs }, { name, annotations });
}

/** The patch for the edits that need no new cluster: sizes, added groups and capacity. What the autoscaler has written stays. */
export function inPlace(
  service: RayService,
  cluster: RayCluster,
  rescale: boolean,
  capacity?: number,
): object | undefined {
  const config = service.spec.rayClusterConfig;
  const existing = cluster.spec.workerGroupSpecs ?? [];
  const current = fits(service, cluster);
  const resizes = current || rescale;
  const full = { ...cluster, spec: { ...cluster.spec, workerGroupSpecs: fullGroups(cluster) } };
  const groups = resizes ? resized(full, config) : full.spec.workerGroupSpecs;
  const wanted = current ? (config.workerGroupSpecs ?? []) : [];
  const added = wanted.filter(({ groupName }) => !existing.some((group) => group.groupName === groupName));
  const all = [...groups, ...added.map((group) => ({ scaleStrategy: {}, ...group }))];
  const { groups: workerGroupSpecs, fullMinimums } = groupsAt(all, capacity ?? 100);

  const annotations = {
    ...(current ? stampOf(config) : madeFrom(service, cluster)),
    ...(resizes && { [SIZED_FROM]: sizesStamp(config) }),
    ...(capacity !== undefined && { [GATEWAY_BACKEND]: "true" }),
    ...((fullMinimums || cluster.metadata.annotations?.[FULL_MINIMUMS]) && { [FULL_MINIMUMS]: fullMinimums ?? null }),
  };
  const stamped = Object.entries(annotations).every(([key, value]) => cluster.metadata.annotations?.[key] === value);
  const scaled = sameJson(workerGroupSpecs, existing);
  if (stamped && scaled) return undefined;
  return { metadata: { annotations }, ...(!scaled && { spec: { workerGroupSpecs } }) };
}
