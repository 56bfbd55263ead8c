import type { ClaimMember, GpuClaim } from "@remuda/core/resources";
import type { NodeInfo } from "../ledger/node-info.ts";

/** The claim with each member on a DRA node naming the cards that it holds, which kube-scheduler chooses there. */
export function withAllocatedCards(claim: GpuClaim, nodeNamed: (name: string) => NodeInfo | undefined): GpuClaim {
  const { spec, status } = claim;
  if (!status?.members || !spec.groups.some(({ shape }) => shape.resourceClaims)) return claim;
  const asAllocated = (member: ClaimMember): ClaimMember => {
    const node = nodeNamed(member.node ?? "");
    if (node?.requestedAs !== "DRA") return member;
    const held = node.booked.find((each) => each.member === member.id)?.portions ?? [];
    return held.length === member.cards?.length ? { ...member, cards: held.map(({ card }) => card.name) } : member;
  };
  return { ...claim, status: { ...status, members: status.members.map(asAllocated) } };
}
