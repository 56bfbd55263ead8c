import type { Hold } from "@remuda/core/resources";
import { groupBy, isDeleting, keyOf, Node, oncePerObject, Pod, sumBy } from "@remuda/core/resources";
import {
  cardRequestsOf,
  countedGpusIn,
  gpuRequestsOf,
  gpusIn,
  isPodFinished,
  NVIDIA,
  requestsOf,
  roundGpus,
  shareOf,
  toRequests,
} from "@remuda/core/workload";
import type { ListedMember, UnbookedUse } from "../devices/backend.ts";
import { handshakeOf } from "../devices/backends.ts";
import type { Inventory } from "../devices/inventory.ts";
import type { Assignment, NodeInfo } from "./node-info.ts";
import { assume, load, UNLOADED } from "./node-info.ts";
import { wasBooked } from "./pods.ts";
import { traitsOfGroup, traitsOfPod } from "./traits.ts";

export interface NodeContents {
  node: Node;
  inventory: Inventory;
  pods: readonly Pod[];
  /** The members that are booked on the node. */
  members: readonly ListedMember[];
  /** Whether another node reports a card of this name, and has its GPUDevice. */
  isDuplicate(card: string): boolean;
  /** The id of the member that a pod fills, if that has no node because kube-scheduler was to choose. */
  unplacedMemberOf(pod: Pod): string | undefined;
}

type CardPortion = Assignment["portions"][number];

const requestsOfPod = oncePerObject((pod: Pod) => Object.entries({ ...requestsOf(pod), pods: 1 }));

const allocatableOf = oncePerObject(({ status }: Node) => toRequests(status?.allocatable));

export function buildNode(contents: NodeContents): NodeInfo {
  const { inventory } = contents;
  const node = emptyNode(contents);

  // 1. The cards, and the portions of them that each member and each unbooked pod has.
  const held: (CardPortion & Hold)[] = [];
  const used: (CardPortion & UnbookedUse)[] = [];
  for (const reported of inventory.cards ?? []) {
    const { name, uuid, type, numa, memoryMiB, cores, slots, device } = reported;
    const usable = inventory.bookable && reported.healthy && !reported.closed && !contents.isDuplicate(name);
    const card = { name, uuid, model: type, numa, memoryMiB, cores, slots, device, usable, ...UNLOADED };
    node.cards.push(card);
    held.push(...reported.holds.map((hold) => ({ ...hold, card })));
    if (!reported.countedAs) used.push(...reported.unbooked.map((use) => ({ ...use, card })));
  }
  const [byMember, byPod] = [groupBy(held, ({ member }) => member), groupBy(used, ({ name }) => name)];

  // 2. Each member counts as its pod does, or until that comes, as it was booked.
  for (const listed of contents.members) {
    const { id } = listed.member;
    const pod = inventory.members.get(id);
    node.booked.push({
      node,
      member: id,
      pod,
      portions: byMember.get(id) ?? [],
      ...(pod ? needsOf(pod) : bookedNeeds(listed, node)),
    });
  }
  node.booked.forEach(assume);

  // A DRA pod gets more than was booked if its template is replaced once its claim has been made.
  for (const pod of inventory.members.values()) {
    const portions = byPod.get(keyOf(pod.metadata));
    if (!portions) continue;
    byPod.delete(keyOf(pod.metadata));
    const surplus = { node, pod, portions, requests: [], gpus: sharesOf(portions) };
    assume(surplus);
    node.unbooked.push(surplus);
  }

  // 3. Every other pod.
  const booked = new Set([...inventory.members.values()].map(({ metadata }) => metadata.uid));
  for (const pod of contents.pods.filter((each) => !booked.has(each.metadata.uid) && !isPodFinished(each))) {
    const portions = byPod.get(keyOf(pod.metadata)) ?? [];
    byPod.delete(keyOf(pod.metadata));
    const member = contents.unplacedMemberOf(pod);
    const assignment = {
      node,
      pod,
      portions,
      member: member ?? "",
      gpus: gpusUsedBy(pod, portions, node),
      ...needsOf(pod),
    };
    assume(assignment);
    if (member) node.booked.push(assignment);
    else if (assignment.gpus > 0 || isDeleting(pod) || wasBooked(pod)) node.unbooked.push(assignment);
  }

  // 4. Cards that are allocated to no pod here, as under DRA.
  for (const portion of [...byPod.values()].flat()) load(portion.card, portion);
  return node;
}

function needsOf(pod: Pod): Pick<Assignment, "requests" | "traits"> {
  return { requests: requestsOfPod(pod), traits: traitsOfPod(pod) };
}

function bookedNeeds(
  { claim, member }: ListedMember,
  { timeSliced }: NodeInfo,
): Pick<Assignment, "requests" | "traits"> {
  const shape = claim.status?.shapes?.[member.shape] ?? {};
  const slices = timeSliced && { [NVIDIA.count]: cardRequestsOf(shape.gpus ?? []).length };
  return {
    requests: Object.entries({ ...shape.requests, ...slices, pods: 1 }),
    traits: traitsOfGroup(claim, member.group, member.shape, shape),
  };
}

/** From what it has of the cards or else from its spec, and never from annotations that only say how much. */
function gpusUsedBy(pod: Pod, portions: readonly CardPortion[], { timeSliced, gpusPerUnit }: NodeInfo): number {
  const counted = countedGpusIn(Object.fromEntries(requestsOfPod(pod)), gpusPerUnit);
  const asked = timeSliced ? 0 : gpusIn(gpuRequestsOf({ spec: pod.spec }));
  return roundGpus(counted + (portions.length > 0 ? sharesOf(portions) : asked));
}

function sharesOf(portions: readonly CardPortion[]): number {
  const share = ({ card, memoryMiB, cores }: CardPortion): number =>
    shareOf({ memoryMiB, memoryPercent: 0, cores }, card.memoryMiB);
  return roundGpus(sumBy(portions, share));
}

function emptyNode({ node, inventory }: NodeContents): NodeInfo {
  const { metadata, spec } = node;
  // Slices of a card are booked by count, so none is left where some are of a card that has failed.
  const withdrawn = inventory.offersFaulty ? Object.keys(inventory.gpusPerUnit ?? {}).map((name) => [name, 0]) : [];
  const capacity = { ...allocatableOf(node), ...Object.fromEntries(withdrawn) };
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    taints: spec?.taints ?? [],
    ready: inventory.ready,
    cordoned: spec?.unschedulable ?? false,
    timeSliced: inventory.timeSliced,
    requestedAs: inventory.source === "Volcano" || inventory.source === "DRA" ? inventory.source : undefined,
    gpusPerUnit: inventory.gpusPerUnit,
    shares: handshakeOf(node) !== undefined,
    capacity,
    free: { ...capacity },
    cards: [],
    assignments: new Set(),
    booked: [],
    unbooked: [],
  };
}
