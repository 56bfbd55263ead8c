import {
  type ClaimMember,
  GANG,
  type GpuClaim,
  type Hold,
  type Node,
  oncePerObject,
  type Pod,
} from "@remuda/core/resources";
import { gpusOf, isPodFinished, requestsOf, toRequests } from "@remuda/core/workload";
import { handshakeOf } from "../devices/backends.ts";
import type { Inventory } from "../devices/inventory.ts";
import { type Assignment, assume, type Card, load, type NodeInfo, UNLOADED } from "./node-info.ts";

export interface NodeContents {
  node: Node;
  inventory: Inventory;
  pods: readonly Pod[];
  /** The members that are booked on the node. */
  members: readonly { claim: GpuClaim; member: ClaimMember }[];
  /** Whether the card has a GPUDevice on this node that can carry holds. */
  isListed(card: string): boolean;
  hasClaim(hold: Hold): boolean;
  gangHasClaim(pod: Pod): boolean;
}

const requestsOfPod = oncePerObject((pod: Pod) => Object.entries({ ...requestsOf(pod), pods: 1 }));

export function buildNode(facts: NodeContents): NodeInfo {
  const { inventory } = facts;
  const node = emptyNode(facts);
  const held = new Map<string, (Hold & { card: Card })[]>();
  for (const reported of inventory.cards ?? []) {
    const { holds, unbooked, name, uuid, type, numa, memoryMiB, cores, slots, healthy, closed } = reported;
    const usable = inventory.bookable && healthy && !closed && facts.isListed(name);
    const card = { name, uuid, model: type, numa, memoryMiB, cores, slots, usable, ...UNLOADED };
    node.cards.push(card);
    for (const use of unbooked) load(card, use);
    for (const hold of holds) {
      held.set(hold.member, [...(held.get(hold.member) ?? []), { ...hold, card }]);
      if (!facts.hasClaim(hold)) node.terminating.push({ ...hold, namespace: hold.claim.namespace, queue: hold.queue });
    }
  }

  const counted = new Set<Pod | undefined>();
  const addBooked = (id: string, claim: string | undefined, booked: Assignment["requests"]): void => {
    const pod = inventory.members.get(id);
    node.booked.push({ node, claim, requests: pod ? requestsOfPod(pod) : booked, portions: held.get(id) ?? [] });
    counted.add(pod);
    held.delete(id);
  };
  for (const { claim, member } of facts.members) {
    const shape = claim.status?.shapes?.[member.shape];
    addBooked(member.id, claim.metadata.uid, shape ? Object.entries({ ...shape.requests, pods: 1 }) : []);
  }
  for (const id of held.keys()) addBooked(id, undefined, []);
  node.booked.forEach(assume);

  for (const pod of facts.pods) {
    if (counted.has(pod) || isPodFinished(pod)) continue;
    assume({ node, requests: requestsOfPod(pod), portions: [] });
    const { namespace = "", labels } = pod.metadata;
    if (labels?.[GANG] && !facts.gangHasClaim(pod))
      node.terminating.push({ namespace, queue: undefined, gpus: gpusOf(pod) });
  }
  return node;
}

function emptyNode({ node, inventory }: NodeContents): NodeInfo {
  const { metadata, spec, status } = node;
  const capacity = toRequests(status?.allocatable);
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    taints: (spec?.taints ?? []).filter(({ effect }) => effect !== "PreferNoSchedule"),
    open: inventory.ready && !spec?.unschedulable,
    shares: handshakeOf(node) !== undefined,
    capacity,
    free: { ...capacity },
    cards: [],
    booked: [],
    terminating: [],
  };
}
