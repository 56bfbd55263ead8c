import type { Problem } from "@remuda/core/controller";
import type { NodeInfo } from "../ledger/node-info.ts";
import type { Demand } from "../placement/demand.ts";
import { NODE_FILTERS } from "../placement/filters/index.ts";
import { CORDON } from "../placement/filters/schedulable.ts";
import { anywhere, bestOn, chooseCards } from "../placement/fit.ts";
import type { Room } from "../placement/gang.ts";
import { giveBack, type PodSetRequest, placeSome, rulesFor } from "../placement/gang.ts";
import type { Account, Quota } from "./quota.ts";

// Why a claim waits. The messages hold no live figure, so they stay the same from one scheduling cycle to the next.

export interface Explanation extends Problem {
  queue: string | undefined;
  gpus: number;
}

/** Reasons that end as other work does, and among which a waiting claim may move back and forth. */
export const TEMPORARY_REASONS = new Set(["NoRoom", "QuotaInUse", "HeldForAnother"]);

export const HELD: Problem = {
  reason: "HeldForAnother",
  message: "the GPUs that are free are held for a workload ahead of it",
};
export const PREEMPTING: Problem = {
  reason: "Preempting",
  message: "its GPUs are held for it while the pods that use them stop",
};

function counted(count: number, thing: string): string {
  return `${count} ${thing}${count === 1 ? "" : "s"}`;
}

export function missingClass(name: string): Problem {
  return { reason: "PriorityClassNotFound", message: `PriorityClass ${name} does not exist` };
}

export const PODS_MISSING = "PodsMissing";

/** `cause` says why the present nodes will not do. */
export function scalingUp(cause: Problem): Problem {
  return { reason: "ScalingUp", message: `the node autoscaler has been asked for nodes, since ${cause.message}` };
}

/** For the new pod of a Deployment whose old pods hold GPUs. */
export function duringRollout({ reason, message }: Problem, deployment: string): Problem {
  const cause = `the rolling update of Deployment ${deployment} may be keeping its old pods until this one runs`;
  return { reason, message: `${message}; ${cause}: set its maxSurge to 0 and maxUnavailable to 1, or free more GPUs` };
}

export const MIN_RUN: Problem = {
  reason: "WaitingForMinRun",
  message: "its GPUs are held for it until the workloads that use them have had their queue's minRunSeconds",
};

function cardsIn({ model }: Account, count: number): string {
  return model ? `${count} ${model}` : counted(count, "GPU");
}

export function aboveLimit(account: Account, gpus: number): Problem {
  const message = `it needs ${cardsIn(account, gpus)}, and queue ${account.name} has a limit of ${account.limit}`;
  return { reason: "AboveLimit", message };
}

export function quotaInUse(account: Account): Problem {
  const message = `too little is left of queue ${account.name}'s limit of ${cardsIn(account, account.limit)}`;
  return { reason: "QuotaInUse", message };
}

export function needsPlacement({ name }: Quota): Problem {
  const message = `queue ${name} leaves placement to kube-scheduler, which cannot give a share or a chosen model or card, nor keep a required topology`;
  return { reason: "NeverFits", message };
}

/** `8 free A100`, or `1 GPU with 3000 MiB and 30% of its compute free`. */
function cardsOf({ cardRequests, shape, whole }: Demand, free: boolean): string {
  const model = shape.cards?.models?.join(" or ") ?? shape.nodeSelector?.["nvidia.com/gpu.product"];
  const noun = model ?? (cardRequests.length === 1 ? "GPU" : "GPUs");
  const which = shape.cards?.uuids || shape.cards?.notUuids || shape.cards?.notModels ? " of those selected" : "";
  const near = shape.cards?.sameNuma ? " on one NUMA node" : "";
  const [request] = cardRequests;
  if (whole || !request) return `${cardRequests.length} ${free ? "free " : ""}${noun}${which}${near}`;
  const memory = request.memoryMiB ? `${request.memoryMiB} MiB` : `${request.memoryPercent}% of its memory`;
  const cores = request.cores ? ` and ${request.cores}% of its compute` : "";
  return `${cardRequests.length} ${noun}${which}${near} with ${memory}${cores}${free ? " free" : ""}`;
}

export const MIB = 2 ** 20;

function amountOf([name, amount]: Demand["requests"][number]): string {
  if (name === "cpu") return `${amount / 1000} CPU`;
  if (name === "pods") return "a pod slot";
  return /memory|storage|hugepages/.test(name) ? `${Math.ceil(amount / MIB)} MiB of ${name}` : `${amount} ${name}`;
}

/** What the nodes lack for a group's pods, or undefined if one of them would fit. */
function lack(nodes: readonly NodeInfo[], { demand, group }: PodSetRequest, free: boolean): string | undefined {
  const suited = nodes.filter((node) => demand.mayUse(node) && chooseCards(node, demand));
  const hasCards = demand.cardRequests.length > 0;
  if (suited.length === 0 && hasCards) return `no node has ${cardsOf(demand, free)}`;
  const lacks = (node: NodeInfo, [name, amount]: Demand["requests"][number]): boolean =>
    (node.free[name] ?? 0) < amount;
  if (!suited.every((node) => demand.requests.some((request) => lacks(node, request)))) return undefined;
  const scarce = demand.requests.filter((request) => suited.some((node) => lacks(node, request)));
  const amounts = `${scarce.map(amountOf).join(" and ") || "room"}${free ? " free" : ""}`;
  return hasCards ? `no node with ${cardsOf(demand, free)} has ${amounts}` : `no node has ${amounts} for ${group}`;
}

/** The rule about other pods that keeps a group from the nodes that still have room for it, if one does. */
function peerObstacle(room: Room, unplaced: PodSetRequest): string | undefined {
  const { demand, count, group } = unplaced;
  const placed = placeSome(room, unplaced, anywhere);
  const open = placed.length < count ? room.nodesFor(unplaced).filter((node) => bestOn(node, demand, anywhere)) : [];
  const rule = rulesFor(unplaced, room.cluster).find((each) => open.some((node) => !each.allows(node)));
  giveBack(placed);
  const some = placed.length > 0 ? `all but ${placed.length} of the ${count} pods of ` : "";
  return rule && `${some}${group} cannot use the nodes that have room, because of ${rule.obstacle}`;
}

/** The level of the network that keeps a group out, if the nodes would otherwise have room for it. */
function topologyObstacle(room: Room, unplaced: PodSetRequest): string | undefined {
  const { demand, count, group, beside } = unplaced;
  const key = demand.shape.topology?.required;
  if (!key) return undefined;
  const placed = placeSome(room, unplaced, anywhere);
  giveBack(placed);
  if (placed.length < count) return undefined;
  if (!room.cluster.nodes.some(({ labels }) => labels[key]))
    return `no node has the label ${key}, which ${group} requires`;
  const where = beside ? `the ${key} that ${group} is in has no` : `no single ${key} has`;
  return `${where} room for ${counted(count, "pod")} of ${group}`;
}

/** The cordoned nodes on which a pod would otherwise fit now. */
export function cordonedFor(nodes: readonly NodeInfo[], demand: Demand): string[] {
  const wouldFit = (node: NodeInfo): boolean => {
    const taints = node.taints.filter(({ key }) => key !== CORDON.key);
    return !demand.mayUse(node) && bestOn({ ...node, cordoned: false, taints }, demand, anywhere) !== undefined;
  };
  return nodes
    .filter((node) => node.cordoned && wouldFit(node))
    .map(({ name }) => name)
    .sort();
}

function cordonNote(room: Room, unplaced: PodSetRequest): string {
  const [first, ...others] = cordonedFor(room.nodesFor(unplaced), unplaced.demand);
  if (!first) return "";
  return others.length > 0
    ? `; ${first} and other nodes with room are cordoned`
    : `; node ${first} has room, and is cordoned`;
}

export function noRoom(room: Room, unplaced: PodSetRequest): Problem {
  const { demand, count, group } = unplaced;
  const each = demand.cardRequests.length > 0 ? `; each pod needs ${cardsOf(demand, true)}` : "";
  const together = `there is no room for the whole gang, with its ${counted(count, "pod")} of ${group}${each}`;
  const message =
    lack(room.nodesFor(unplaced), unplaced, true) ??
    peerObstacle(room, unplaced) ??
    topologyObstacle(room, unplaced) ??
    together;
  return { reason: "NoRoom", message: message + cordonNote(room, unplaced) };
}

/** For a group that does not fit the nodes although they are empty. */
export function neverFits(room: Room, unplaced: PodSetRequest): Problem {
  return { reason: "NeverFits", message: `it would not fit even if nothing else ran: ${whyNot(room, unplaced)}` };
}

function whyNot(room: Room, unplaced: PodSetRequest): string {
  const { nodes } = room.cluster;
  const { demand, group, count } = unplaced;
  const needsCards = demand.cardRequests.length > 0;
  let left = nodes.filter(({ cards }) => !needsCards || cards.length > 0);
  if (left.length === 0) return needsCards ? "no node has GPUs" : "there is no node";
  for (const filter of NODE_FILTERS) {
    left = left.filter((node) => filter.passes(node, demand));
    if (left.length === 0) return filter.rejection(group, needsCards ? "node with GPUs" : "node");
  }
  left = left.filter(({ cards }) => !needsCards || cards.some(({ usable }) => usable));
  if (left.length === 0) return "the cards are unhealthy or cannot be booked";

  const placed = placeSome(room, unplaced, anywhere);
  giveBack(placed);
  const short = `the nodes have room for ${placed.length} of the ${count} pods of ${group}`;
  const together = placed.length < count ? short : `${group} does not fit beside the other groups`;
  return (
    (lack(left, unplaced, false) ?? peerObstacle(room, unplaced) ?? topologyObstacle(room, unplaced) ?? together) +
    cordonNote(room, unplaced)
  );
}
