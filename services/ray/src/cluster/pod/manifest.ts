import { type Child, createOnly } from "@remuda/core/apply";
import { isControlledBy, type Manifest, nameSuffix, Pod, type PodTemplate } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { HOST_INDEX, podNameStem, REPLICA_INDEX, REPLICA_NAME } from "../../names.ts";
import type { RaySettings } from "../../settings.ts";
import type { ClusterState, DesiredGroup } from "../desired.ts";
import { GROUP_HASH } from "../group-hash.ts";
import { type PodPlans, TEMPLATE_DIGEST } from "../plan.ts";
import type { MissingPod } from "../plan-group.ts";
import { INCARNATION } from "../replicas.ts";
import { HASH_VERSION, HASHED_BY, SPEC_HASH } from "../spec-hash.ts";

/** The pods that a plan adds. `podNamed` finds any pod of the namespace. */
export function newPods(
  seen: ClusterState,
  plan: PodPlans,
  booking: Booking,
  podNamed: (name: string) => Pod | undefined,
  settings: RaySettings,
): Child[] {
  const { name: cluster, uid } = seen.cluster.metadata;
  const chosen = new Set<string>();
  return [...plan].flatMap(([group, { add }]) => {
    if (add.length === 0) return [];
    const stem = podNameStem(cluster, group.name);
    const template = booking.prepare(group.name, group.final);
    for (const name of group.worker?.scaleStrategy?.workersToDelete ?? []) chosen.add(name);

    const nameOf = ({ index, incarnation, host }: MissingPod): string => {
      const holder = podNamed(stem);
      const isHeldByStuckHead = holder !== undefined && isControlledBy(holder, seen.cluster);
      if (!group.worker && settings.ENABLE_DETERMINISTIC_HEAD_POD_NAME && !isHeldByStuckHead) return stem;
      // Among a few thousand pods, two suffixes of five characters do coincide.
      for (let salt = 0; ; salt++) {
        const name = `${stem}-${nameSuffix(uid, group.name, index, incarnation, host, salt)}`;
        if (!chosen.has(name) && !podNamed(name)) return name;
      }
    };
    return add.map((missing) => {
      const name = nameOf(missing);
      chosen.add(name);
      return createOnly(Pod, { name }, () => manifestOf(name, seen, group, template, missing));
    });
  });
}

function manifestOf(
  name: string,
  { cluster, desired }: ClusterState,
  group: DesiredGroup,
  { metadata, spec }: PodTemplate,
  { index, incarnation, host }: MissingPod,
): Manifest {
  const replica = (): string =>
    `${group.name.slice(0, 57)}-${nameSuffix(cluster.metadata.uid, group.name, index, incarnation)}`;
  return {
    metadata: {
      ...metadata,
      name,
      labels: {
        ...metadata?.labels,
        ...(group.worker && { [REPLICA_INDEX]: String(index) }),
        ...(group.hosts > 1 && { [REPLICA_NAME]: replica(), [HOST_INDEX]: String(host) }),
      },
      annotations: {
        ...metadata?.annotations,
        [SPEC_HASH]: desired.hash,
        [HASHED_BY]: HASH_VERSION,
        [TEMPLATE_DIGEST]: group.digest,
        ...(group.worker && { [GROUP_HASH]: group.hash }),
        [INCARNATION]: String(incarnation),
      },
    },
    spec,
  };
}
