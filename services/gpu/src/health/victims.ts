import { type CardFault, type ClaimMember, type GpuClaim, type GpuDevice, keyOf } from "@remuda/core/resources";

export interface FailedCard {
  member: ClaimMember;
  message: string;
}

/** The members whose pods are on a card with a fault. `devicesOn` gives the GPUDevices of a member's node. */
export function onFailedCards(claim: GpuClaim, devicesOn: (member: ClaimMember) => readonly GpuDevice[]): FailedCard[] {
  return (claim.status?.members ?? []).flatMap((member) => {
    if (!member.pod || !member.gpus || member.evicted) return [];
    const devices = devicesOn(member);
    const pod = keyOf({ namespace: claim.metadata.namespace, name: member.pod.name });
    const failed = devices.filter(({ status }) => status?.fault);
    // The kubelet picks the stock plugin's cards. Without the exporter's word, a pod has a failed one for certain only if too few work.
    const mustHaveOne = member.gpus > devices.length - failed.length;
    const uses = (name: string, uuid: string | undefined, { pods }: CardFault): boolean =>
      uuid && member.cards ? member.cards.includes(name) : mustHaveOne || (pods?.includes(pod) ?? false);

    const { metadata, status } =
      failed.find((each) => each.status?.fault && uses(each.metadata.name, each.status.uuid, each.status.fault)) ?? {};
    return status?.fault
      ? { member, message: `card ${metadata?.name} of pod ${member.pod.name} has failed: ${status.fault.message}` }
      : [];
  });
}
