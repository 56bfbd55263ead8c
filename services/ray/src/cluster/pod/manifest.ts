import { type Child, createOnly } from "@remuda/core/apply";
import { type Manifest, nameSuffix, Pod, type PodTemplate } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { HOST_INDEX, podNameStem, REPLICA_INDEX, REPLICA_NAME } from "../../names.ts";
import type { RaySettings } from "../../settings.ts";
import type { GroupBlueprint } from "../blueprint.ts";
import { type Observed, type Plan, SPEC_HASH, TEMPLATE_DIGEST } from "../plan.ts";
import type { Vacancy } from "../plan-group.ts";
import { INCARNATION } from "../replicas.ts";
import { HASH_VERSION, HASHED_BY } from "../spec-hash.ts";

/** The pods that a plan adds. `isTaken` says whether the namespace has a pod of that name. */
export function newPods(
  seen: Observed,
  plan: Plan,
  booking: Booking,
  isTaken: (name: string) => boolean,
  settings: RaySettings,
): Child[] {
  const { name: cluster, uid } = seen.cluster.metadata;
  const chosen = new Set<string>();
  return [...plan].flatMap(([group, { add }]) => {
    if (add.length === 0) return [];
    const stem = podNameStem(cluster, group.name);
    const template = booking.prepare(group.name, group.final);
    for (const name of group.worker?.scaleStrategy?.workersToDelete ?? []) chosen.add(name);

    const nameOf = ({ index, incarnation, host }: Vacancy): string => {
      if (!group.worker && settings.ENABLE_DETERMINISTIC_HEAD_POD_NAME) return stem;
      // Among a few thousand pods, two suffixes of five characters do coincide.
      for (let salt = 0; ; salt++) {
        const name = `${stem}-${nameSuffix(uid, group.name, index, incarnation, host, salt)}`;
        if (!chosen.has(name) && !isTaken(name)) return name;
      }
    };
    return add.map((vacancy) => {
      const name = nameOf(vacancy);
      chosen.add(name);
      return createOnly(Pod, { name }, () => manifestOf(name, seen, group, template, vacancy));
    });
  });
}

function manifestOf(
  name: string,
  { cluster, blueprint }: Observed,
  group: GroupBlueprint,
  { metadata, spec }: PodTemplate,
  { index, incarnation, host }: Vacancy,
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
        [SPEC_HASH]: blueprint.hash,
        [HASHED_BY]: HASH_VERSION,
        [TEMPLATE_DIGEST]: group.digest,
        [INCARNATION]: String(incarnation),
      },
    },
    spec,
  };
}
