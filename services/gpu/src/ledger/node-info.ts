import type { DraDevice, Labels, PodShape } from "@remuda/core/resources";
import { Pod, sumBy } from "@remuda/core/resources";
import type { Requests } from "@remuda/core/workload";
import type { Portion } from "../devices/report.ts";

/** A card and its load. A scheduling cycle may reserve it while it is still in use, so the load can exceed the card. */
export interface Card {
  name: string;
  uuid: string | undefined;
  model: string;
  numa: number;
  /** 0 if the node does not say. */
  memoryMiB: number;
  cores: number;
  slots: number;
  /** Under DRA, what selectors choose it by. */
  device?: DraDevice | undefined;
  usable: boolean;
  usedMiB: number;
  usedCores: number;
  users: number;
  /** Users that have all of its compute. */
  exclusive: number;
}

/** A node with all that is on it, as plain data. */
export interface NodeInfo {
  name: string;
  labels: Labels;
  taints: readonly Taint[];
  ready: boolean;
  cordoned: boolean;
  /** Whether it offers time slices as `nvidia.com/gpu`. */
  timeSliced?: boolean | undefined;
  /** How pods ask for its cards, if not as `nvidia.com/gpu`. */
  requestedAs?: "Volcano" | "DRA" | undefined;
  /** The cards that one unit of each counted resource is here. */
  gpusPerUnit?: Requests | undefined;
  /** Whether its device plugin delivers a chosen card or a share, and not just a count. */
  shares: boolean;
  capacity: Requests;
  free: Requests;
  cards: Card[];
  /** All that is assumed on it now. */
  assignments: Set<Assignment>;
  /** The members of claims. */
  booked: BookedAssignment[];
  /** The pods that no claim lists, if they have GPUs, are terminating, or were once booked. */
  unbooked: UnbookedAssignment[];
}

export interface Taint {
  key: string;
  value?: string | undefined;
  effect: string;
}

export interface BookedAssignment extends Assignment {
  /** The id of its member. */
  member: string;
  /** The pod that fills it, once that is on its way to the node. */
  pod: Pod | undefined;
}

export interface UnbookedAssignment extends Assignment {
  pod: Pod;
  /** What its namespace's queue is charged for it. */
  gpus: number;
}

/** What decides which pods may run beside a pod. */
export interface PodTraits {
  namespace: string;
  labels: Labels;
  constraints: Pick<
    PodShape,
    "hostPorts" | "podAffinity" | "podAntiAffinity" | "preferredPods" | "spread" | "volumeClaims"
  >;
  /** Those of its volume claims that are `ReadWriteOncePod`. Known only of a pod that is yet to be placed. */
  exclusiveVolumes?: string[] | undefined;
  terminating?: boolean;
}

/** The node of one pod, and what the pod takes there. */
export interface Assignment {
  traits?: PodTraits | undefined;
  node: NodeInfo;
  requests: readonly (readonly [name: string, amount: number])[];
  portions: readonly (Portion & { card: Card })[];
}

export const UNLOADED = { usedMiB: 0, usedCores: 0, users: 0, exclusive: 0 };

type Room = Pick<Card, "memoryMiB" | "cores" | "slots" | keyof typeof UNLOADED>;

export function load(card: Room, { memoryMiB, cores }: Portion, sign: 1 | -1 = 1): void {
  card.usedMiB += sign * memoryMiB;
  card.usedCores += sign * cores;
  card.users += sign;
  if (cores === 100) card.exclusive += sign;
}

function shift({ node, requests, portions }: Assignment, sign: 1 | -1): void {
  for (const [name, amount] of requests) node.free[name] = (node.free[name] ?? 0) - sign * amount;
  for (const portion of portions) load(portion.card, portion, sign);
}

/** Counts an assignment against its node, in memory only. `forget` undoes that. */
export function assume(assignment: Assignment): void {
  shift(assignment, 1);
  assignment.node.assignments.add(assignment);
}

export function forget(assignment: Assignment): void {
  shift(assignment, -1);
  assignment.node.assignments.delete(assignment);
}

/** HAMi's rules. Asking for no cores still needs a card that has some left. */
export function hasRoom(card: Room, memoryMiB: number, cores: number): boolean {
  if (card.usedMiB + memoryMiB > card.memoryMiB) return false;
  if (card.users === 0) return card.slots > 0 && cores <= card.cores;
  if (cores === 100 || card.exclusive > 0 || card.users >= card.slots) return false;
  return card.usedCores + Math.max(cores, 1) <= card.cores;
}

/** The thousandths of a card that are still on offer, after one more portion if given. */
export function idleMilli(card: Card, extra?: Portion): number {
  const users = card.users + (extra ? 1 : 0);
  if (!card.usable) return 0;
  if (users === 0) return 1000;
  if (card.exclusive > 0 || extra?.cores === 100 || users >= card.slots || card.memoryMiB === 0) return 0;
  const memory = (1000 * (card.memoryMiB - card.usedMiB - (extra?.memoryMiB ?? 0))) / card.memoryMiB;
  const cores = (1000 * (card.cores - card.usedCores - (extra?.cores ?? 0))) / card.cores;
  return Math.max(0, Math.floor(Math.min(memory, cores)));
}

export function idleOn({ cards }: NodeInfo): number {
  return sumBy(cards, (card) => idleMilli(card));
}

/** A copy of a node with nothing on it. */
export function emptied(node: NodeInfo): NodeInfo {
  const cards = node.cards.map((card) => ({ ...card, ...UNLOADED }));
  return { ...node, free: { ...node.capacity }, cards, assignments: new Set() };
}
