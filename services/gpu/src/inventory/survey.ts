import {
  GANG_MEMBER,
  type GpuDevice,
  type Hold,
  keyOf,
  type Node,
  type Pod,
  type ResourceClaim,
  type ResourceSlice,
} from "@remuda/core/resources";
import { asksFor, isPodFinished, NVIDIA, nodeHealth, requestsOf, VOLCANO } from "@remuda/core/workload";
import type { Portion } from "../placement/host.ts";
import { decodeAllocation, peakOf } from "./allocation.ts";
import { draReport } from "./dra.ts";
import { HAMI_ALLOCATED, HAMI_REGISTER, hamiReport } from "./hami.ts";
import { Malformed, type Report, type Reported, type Source } from "./report.ts";
import { allocatableGpus, stockReport } from "./stock.ts";
import { VOLCANO_ALLOCATED, VOLCANO_REGISTER, volcanoReport } from "./volcano.ts";

/** All that bears on one node's cards. */
export interface NodeFacts {
  node: Node;
  devices: readonly GpuDevice[];
  /** Those bound to it. */
  pods: readonly Pod[];
  slices: readonly ResourceSlice[];
  claimsAt(address: string): readonly ResourceClaim[];
}

/** A use of a card that has no hold. */
export interface Stranger extends Portion {
  name: string;
  pod?: Pod;
}

export interface SurveyedCard extends Reported {
  holds: readonly Hold[];
  strangers: Stranger[];
}

export interface Survey {
  source: Source;
  ready: boolean;
  /** Undefined if the node's report cannot be read now. Its devices then stay, and nothing new is booked. */
  cards: SurveyedCard[] | undefined;
  bookable: boolean;
  /** What an administrator should look into. */
  problem?: { reason: string; message: string } | undefined;
  /** The unfinished pods on it that fill a member, by the member's id. */
  members: ReadonlyMap<string, Pod>;
}

/** A node's cards and who uses them. */
export function survey(facts: NodeFacts): Survey {
  const { node, devices } = facts;
  const pods = facts.pods.filter((pod) => !isPodFinished(pod));
  const members = new Map<string, Pod>();
  for (const pod of pods) {
    const id = pod.metadata.annotations?.[GANG_MEMBER];
    if (id && !members.has(id)) members.set(id, pod);
  }
  const base = { ready: nodeHealth(node).is === "ready", members };
  const unread = { ...base, source: devices[0]?.status?.source ?? "Stock", cards: undefined, bookable: false };

  let report: Report | undefined;
  try {
    report = reportOf(facts);
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    return { ...unread, problem: { reason: "MalformedInventory", message: error.message } };
  }
  if (!report) return unread;

  const holds = new Map(devices.map(({ metadata, status }) => [metadata.name, status?.holds]));
  const cards = report.cards.map((card) => ({ ...card, holds: holds.get(card.name) ?? [], strangers: [] }));
  const booked = new Set(cards.flatMap((card) => card.holds.map(({ member }) => members.get(member))));
  const unbooked = pods.filter((pod) => !booked.has(pod) && (asksFor(pod, NVIDIA) || asksFor(pod, VOLCANO)));
  unbooked.sort((a, b) => (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1));

  const unknown = seatStrangers(report.source, cards, unbooked, facts);
  const problem = unknown && {
    reason: "UnknownCards",
    message: `pod ${keyOf(unknown.metadata)} uses GPUs and does not say which, so no more are booked on this node`,
  };
  const bookable = !report.unbookable && !problem && allocatableGpus(node) > 0;
  return { ...base, source: report.source, cards, bookable, problem };
}

/** One source to a node. A plugin that is removed leaves its annotation behind, so Volcano's yields to a live count. */
function reportOf({ node, devices, slices }: NodeFacts): Report | undefined {
  const { annotations = {} } = node.metadata;
  if (annotations[HAMI_REGISTER] !== undefined) return hamiReport(annotations);
  if (allocatableGpus(node) > 0) return stockReport(node, devices);
  if (annotations[VOLCANO_REGISTER] !== undefined) return volcanoReport(annotations[VOLCANO_REGISTER]);
  return slices.length > 0 ? draReport(slices) : stockReport(node, devices);
}

/** Adds each unbooked use to its card, and gives a pod whose cards cannot be told. */
function seatStrangers(source: Source, cards: SurveyedCard[], pods: readonly Pod[], facts: NodeFacts): Pod | undefined {
  switch (source) {
    case "Stock":
      seatByCount(cards, pods);
      return undefined;
    case "DRA":
      seatByClaim(cards, facts);
      return undefined;
    case "HAMi":
      return pods.filter((pod) => !seatByAnnotation(cards, pod, HAMI_ALLOCATED))[0];
    case "Volcano":
      return pods.filter((pod) => !seatByAnnotation(cards, pod, VOLCANO_ALLOCATED))[0];
  }
}

/** From the last card down, since bookings start from the first. */
function seatByCount(cards: readonly SurveyedCard[], pods: readonly Pod[]): void {
  const vacant = cards.filter(({ holds }) => holds.length === 0).sort((a, b) => Number(a.healthy) - Number(b.healthy));
  const units = vacant.flatMap((card) => Array.from({ length: Math.min(card.slots, 100) }, () => card));
  for (const pod of pods) {
    const count = requestsOf(pod)[NVIDIA.count] ?? 0;
    for (const card of count > 0 ? units.splice(-count) : []) {
      const [memoryMiB, cores] = [Math.floor(card.memoryMiB / card.slots), Math.floor(100 / card.slots)];
      card.strangers.push({ name: keyOf(pod.metadata), memoryMiB, cores });
    }
  }
}

function seatByClaim(cards: readonly SurveyedCard[], facts: NodeFacts): void {
  for (const card of cards) {
    const [claim] = facts.claimsAt(card.address ?? "");
    if (!claim) continue;
    const user = claim.status?.reservedFor?.find(({ resource }) => resource === "pods") ?? claim.metadata;
    const name = keyOf({ namespace: claim.metadata.namespace, name: user.name });
    card.strangers.push({ name, memoryMiB: card.memoryMiB, cores: 100 });
  }
}

function seatByAnnotation(cards: readonly SurveyedCard[], pod: Pod, annotation: string): boolean {
  const portions = peakOf(pod, decodeAllocation(pod.metadata.annotations?.[annotation] ?? "") ?? []);
  for (const { uuid, memoryMiB, cores } of portions) {
    // A MIG slice is written as its card's UUID and a suffix in brackets.
    const card = cards.find((each) => each.uuid === uuid.split("[")[0]);
    card?.strangers.push({ name: keyOf(pod.metadata), pod, memoryMiB: memoryMiB || card.memoryMiB, cores });
  }
  return portions.length > 0;
}
