import type { Problem } from "@remuda/core/controller";
import type { Hold } from "@remuda/core/resources";
import { isDeleting, keyOf, Pod } from "@remuda/core/resources";
import { asksForCards, isPodFinished, nodeHealth } from "@remuda/core/workload";
import type { DeviceBackend, InventoryCard, ListedMember, NodeFacts } from "./backend.ts";
import { backendOf } from "./backends.ts";
import { addCountedUses } from "./counted/uses.ts";
import { holdsByCard } from "./holds.ts";
import type { Report, Source } from "./report.ts";
import { Malformed } from "./report.ts";

/** A node's cards and who uses them. */
export interface Inventory extends Pick<Report, "pluginDown" | "timeSliced" | "gpusPerUnit"> {
  source: Source;
  ready: boolean;
  /** Undefined if the node's report cannot be read now. Its GPUDevices then stay, and nothing new is booked. */
  cards: InventoryCard[] | undefined;
  bookable: boolean;
  /** Whether a new pod could be given a card that has a fault, whichever was booked for it. */
  offersFaulty?: boolean;
  /** What an administrator should look into. */
  problem?: Problem | undefined;
  /** By card, whether or not the node still reports it. */
  holds: ReadonlyMap<string, readonly Hold[]>;
  /** The unfinished pods on it that fill a member, by the member's id. */
  members: ReadonlyMap<string, Pod>;
  /** Its pods that are being deleted, as `namespace/name`. */
  terminating: ReadonlySet<string>;
}

export function readInventory(facts: NodeFacts): Inventory {
  const { node, devices } = facts;
  const backend = backendOf(facts);
  const { report, problem: malformed } = readReport(backend, facts);
  const pods = facts.pods.filter((pod) => !isPodFinished(pod));

  const sizeOf = (name: string): number =>
    report?.cards.find((card) => card.name === name)?.memoryMiB ??
    devices.find(({ metadata }) => metadata.name === name)?.status?.vram ??
    0;
  const holds = holdsByCard((report && backend.asAllocated?.(report.cards, facts)) ?? facts.members, sizeOf);
  const members = podsByMember(facts.members, pods);
  const terminating = new Set(pods.filter(isDeleting).map(({ metadata }) => keyOf(metadata)));
  const base = { ready: nodeHealth(node).is === "ready", holds, members, terminating };
  if (!report)
    return {
      ...base,
      source: devices[0]?.status?.source ?? "Stock",
      cards: undefined,
      bookable: false,
      problem: malformed,
    };

  const faulty = new Set(devices.filter(({ status }) => status?.fault).map(({ metadata }) => metadata.name));
  const cards = report.cards.map((card) => ({
    ...card,
    healthy: card.healthy && !faulty.has(card.name),
    holds: holds.get(card.name) ?? [],
    unbooked: [],
  }));
  const booked = new Set(members.values());
  pods.sort((a, b) => (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1));
  addCountedUses(cards, pods, report.gpusPerUnit);
  const unbooked = pods.filter((pod) => !booked.has(pod) && asksForCards(pod));
  const unknown = backend.addUnbooked(cards, unbooked, facts);
  const problem = unknown && {
    reason: "UnknownCards",
    message: `pod ${keyOf(unknown.metadata)} uses GPUs and does not say which, so no more are booked on this node`,
  };
  const { offersNoCard, pluginDown, timeSliced, gpusPerUnit } = report;
  // Where the kubelet or kube-scheduler picks the cards, one that the node still offers may be given to any pod.
  const offersFaulty = !backend.handshake && report.cards.some(({ name, healthy }) => healthy && faulty.has(name));
  const bookable = !offersNoCard && !problem && !offersFaulty;
  return {
    ...base,
    source: backend.source,
    cards,
    bookable,
    problem,
    offersFaulty,
    pluginDown,
    timeSliced,
    gpusPerUnit,
  };
}

function readReport(backend: DeviceBackend, facts: NodeFacts): { report?: Report | undefined; problem?: Problem } {
  try {
    return { report: backend.readCards(facts) };
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    return { problem: { reason: "MalformedInventory", message: error.message } };
  }
}

/** By UID, since a pod's labels and annotations are its user's to change. */
function podsByMember(members: readonly ListedMember[], pods: readonly Pod[]): Map<string, Pod> {
  const byUid = new Map<string | undefined, Pod>(pods.map((pod) => [pod.metadata.uid, pod]));
  return new Map(
    members.flatMap(({ member }) => {
      const pod = byUid.get(member.pod?.uid);
      return pod ? [[member.id, pod]] : [];
    }),
  );
}
