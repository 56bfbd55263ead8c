import { type ClaimMember, GANG, type GpuClaim, type Hold, type Node, type Pod } from "@remuda/core/resources";
import { gpusOf, isPodFinished, requestsOf, toRequests } from "@remuda/core/workload";
import type { Survey } from "../inventory/survey.ts";
import { demandOf } from "../placement/demand.ts";
import { type Card, type Host, load, type Spot, take, UNLOADED } from "../placement/host.ts";

/** A booked place on a host. */
export interface Lodging extends Spot {
  /** The UID of the claim that it belongs to. Undefined if it is on its way out, as no claim lists it. */
  claim: string | undefined;
}

/** Cards still in use after their claim was deleted. They count against the quota until the pods stop. */
export interface Remnant {
  namespace: string;
  queue: string | undefined;
  gpus: number;
}

/** A host with all that is on it. */
export interface Site extends Host {
  lodgings: Lodging[];
  remnants: Remnant[];
}

export interface SiteFacts {
  node: Node;
  survey: Survey;
  pods: readonly Pod[];
  /** The members that are booked on the node. */
  members: readonly { claim: GpuClaim; member: ClaimMember }[];
  /** Whether the card has a GPUDevice on this node that can carry holds. */
  isListed(card: string): boolean;
  hasClaim(hold: Hold): boolean;
  gangHasClaim(pod: Pod): boolean;
}

const podRequests = new WeakMap<Pod, Spot["requests"]>();

function requestsOfPod(pod: Pod): Spot["requests"] {
  const requests = podRequests.get(pod) ?? Object.entries({ ...requestsOf(pod), pods: 1 });
  podRequests.set(pod, requests);
  return requests;
}

export function siteOf(facts: SiteFacts): Site {
  const { survey } = facts;
  const site = vacantSite(facts);
  const held = new Map<string, (Hold & { card: Card })[]>();
  for (const { holds, strangers, name, uuid, type, numa, memoryMiB, cores, slots, healthy, closed } of survey.cards ??
    []) {
    const usable = survey.bookable && healthy && !closed && facts.isListed(name);
    const card = { name, uuid, model: type, numa, memoryMiB, cores, slots, usable, ...UNLOADED };
    site.cards.push(card);
    for (const stranger of strangers) load(card, stranger);
    for (const hold of holds) {
      held.set(hold.member, [...(held.get(hold.member) ?? []), { ...hold, card }]);
      if (!facts.hasClaim(hold)) site.remnants.push({ ...hold, namespace: hold.claim.namespace, queue: hold.queue });
    }
  }

  const lodged = new Set<Pod | undefined>();
  const lodge = (id: string, claim: string | undefined, booked: Spot["requests"]): void => {
    const pod = survey.members.get(id);
    site.lodgings.push({ host: site, claim, requests: pod ? requestsOfPod(pod) : booked, seats: held.get(id) ?? [] });
    lodged.add(pod);
    held.delete(id);
  };
  for (const { claim, member } of facts.members) {
    const shape = claim.status?.shapes?.[member.shape];
    lodge(member.id, claim.metadata.uid, shape ? demandOf(shape).requests : []);
  }
  for (const id of held.keys()) lodge(id, undefined, []);
  site.lodgings.forEach(take);

  for (const pod of facts.pods) {
    if (lodged.has(pod) || isPodFinished(pod)) continue;
    take({ host: site, requests: requestsOfPod(pod), seats: [] });
    const { namespace = "", labels } = pod.metadata;
    if (labels?.[GANG] && !facts.gangHasClaim(pod))
      site.remnants.push({ namespace, queue: undefined, gpus: gpusOf(pod) });
  }
  return site;
}

function vacantSite({ node: { metadata, spec, status }, survey }: SiteFacts): Site {
  const capacity = toRequests(status?.allocatable);
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    taints: (spec?.taints ?? []).filter(({ effect }) => effect !== "PreferNoSchedule"),
    open: survey.ready && !spec?.unschedulable,
    shares: survey.source === "HAMi",
    capacity,
    free: { ...capacity },
    cards: [],
    lodgings: [],
    remnants: [],
  };
}
