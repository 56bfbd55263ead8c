import {
  type CardFault,
  type ClaimMember,
  type GpuClaim,
  type GpuDevice,
  keyOf,
  type Pod,
} from "@remuda/core/resources";

export interface FailedCard {
  member: ClaimMember;
  message: string;
}

/** A member's running pod, and the GPUDevices of that pod's node. */
export interface Occupant {
  pod: Pod;
  devices: readonly GpuDevice[];
}

/** The members whose pods are on a card with a fault. */
export function onFailedCards(
  claim: GpuClaim,
  occupantOf: (member: ClaimMember) => Occupant | undefined,
): FailedCard[] {
  return (claim.status?.members ?? []).flatMap((member) => {
    const occupant = member.gpus && !member.evicted ? occupantOf(member) : undefined;
    if (!occupant) return [];
    const { pod, devices } = occupant;
    const failed = devices.flatMap(({ metadata: { name }, status }) =>
      status?.fault && !status.fault.mayBeOld ? { name, uuid: status.uuid, fault: status.fault } : [],
    );
    // The kubelet picks the stock plugin's cards. Without the exporter's word, a pod has a failed one for certain only if too few work.
    const mustHaveOne = (member.gpus ?? 0) > devices.length - failed.length;
    const own = failed.find(({ name, uuid, fault }) =>
      uuid && member.cards ? member.cards.includes(name) : mustHaveOne || wasSeenOn(pod, fault),
    );
    return own
      ? { member, message: `card ${own.name} of pod ${pod.metadata.name} has failed: ${own.fault.message}` }
      : [];
  });
}

/** A StatefulSet's next pod has the same name, and another card. */
function wasSeenOn({ metadata }: Pod, { pods = [], since = "" }: CardFault): boolean {
  return pods.includes(keyOf(metadata)) && metadata.creationTimestamp <= since;
}
