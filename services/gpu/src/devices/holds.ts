import type { Hold } from "@remuda/core/resources";
import { controllerOf } from "@remuda/core/resources";
import { cardRequestsOf, memoryOn, shareOf } from "@remuda/core/workload";
import type { ListedMember } from "./backend.ts";

/** What some members take of each card, by the card's name. */
export function holdsByCard(members: readonly ListedMember[], sizeOf: (card: string) => number): Map<string, Hold[]> {
  const holds = new Map<string, Hold[]>();
  for (const { claim, member } of members) {
    const { namespace = "", name, uid, resourceVersion: version } = claim.metadata;
    const owner = claim.spec.workload ?? controllerOf(claim) ?? { kind: claim.kind, name };
    const requests = cardRequestsOf(claim.status?.shapes?.[member.shape]?.gpus ?? []);

    for (const [i, card] of (member.cards ?? []).entries()) {
      const request = requests[i] ?? { memoryMiB: 0, memoryPercent: 100, cores: 100 };
      const hold = {
        claim: { namespace, name, uid, version },
        member: member.id,
        gang: claim.spec.gang,
        workload: `${owner.kind}/${owner.name}`,
        queue: claim.status?.lifecycle?.queue,
        memoryMiB: memoryOn(request, sizeOf(card)),
        cores: request.cores,
        gpus: shareOf(request, sizeOf(card)),
      };
      holds.set(card, [...(holds.get(card) ?? []), hold]);
    }
  }
  return holds;
}
