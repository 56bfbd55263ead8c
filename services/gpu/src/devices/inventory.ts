import type { Problem } from "@remuda/core/controller";
import { GANG_MEMBER, keyOf, type Pod } from "@remuda/core/resources";
import { asksFor, isPodFinished, NVIDIA, nodeHealth, VOLCANO } from "@remuda/core/workload";
import type { InventoryCard, NodeFacts } from "./backend.ts";
import { backendOf } from "./backends.ts";
import { Malformed, type Report, type Source } from "./report.ts";
import { allocatableGpus } from "./stock/index.ts";

/** A node's cards and who uses them. */
export interface Inventory {
  source: Source;
  ready: boolean;
  /** Undefined if the node's report cannot be read now. Its GPUDevices then stay, and nothing new is booked. */
  cards: InventoryCard[] | undefined;
  bookable: boolean;
  /** What an administrator should look into. */
  problem?: Problem | undefined;
  /** The unfinished pods on it that fill a member, by the member's id. */
  members: ReadonlyMap<string, Pod>;
}

export function readInventory(facts: NodeFacts): Inventory {
  const { node, devices } = facts;
  const backend = backendOf(facts);
  const pods = facts.pods.filter((pod) => !isPodFinished(pod));
  const members = byMember(pods);
  const base = { ready: nodeHealth(node).is === "ready", members };
  const unread = { ...base, source: devices[0]?.status?.source ?? "Stock", cards: undefined, bookable: false };

  let report: Report | undefined;
  try {
    report = backend.readCards(facts);
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    return { ...unread, problem: { reason: "MalformedInventory", message: error.message } };
  }
  if (!report) return unread;

  const holds = new Map(devices.map(({ metadata, status }) => [metadata.name, status?.holds]));
  const cards = report.cards.map((card) => ({ ...card, holds: holds.get(card.name) ?? [], unbooked: [] }));
  const booked = new Set(cards.flatMap((card) => card.holds.map(({ member }) => members.get(member))));
  const unbooked = pods.filter((pod) => !booked.has(pod) && (asksFor(pod, NVIDIA) || asksFor(pod, VOLCANO)));
  unbooked.sort((a, b) => (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1));

  const unknown = backend.addUnbooked(cards, unbooked, facts);
  const problem = unknown && {
    reason: "UnknownCards",
    message: `pod ${keyOf(unknown.metadata)} uses GPUs and does not say which, so no more are booked on this node`,
  };
  const bookable = !report.unbookable && !problem && allocatableGpus(node) > 0;
  return { ...base, source: backend.source, cards, bookable, problem };
}

function byMember(pods: readonly Pod[]): Map<string, Pod> {
  const members = new Map<string, Pod>();
  for (const pod of pods) {
    const id = pod.metadata.annotations?.[GANG_MEMBER];
    if (id && !members.has(id)) members.set(id, pod);
  }
  return members;
}
