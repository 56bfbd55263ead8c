import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import {
  GpuClaim,
  GpuDevice,
  GpuQueue,
  groupBy,
  Node,
  oncePerObject,
  QUARANTINED,
  USUAL_TOPOLOGY_LEVELS,
} from "@remuda/core/resources";
import { listObjects } from "../reading.ts";
import { type Card, cardOf } from "./card.ts";

export type CardUse = "working" | "idle" | "free" | "out";

/** A workload, or a pod that Remuda did not book, and its part of one card. */
export interface CardUser {
  namespace: string;
  kind: string;
  name: string;
  queue?: string | undefined;
  /** Unknown of a pod that was not booked. */
  share?: number | undefined;
}

export interface MappedCard extends Omit<Card, "holders" | "uuid"> {
  /** Of the part that is taken, if any is. */
  use: CardUse;
  users: CardUser[];
  created: string;
  /** Since when it has not been healthy. */
  unhealthySince: string | undefined;
}

export interface MappedNode {
  name: string;
  /** Its domain at each level of the network, widest first. */
  domains: string[];
  cordoned: boolean;
  /** The evidence on which it was set aside. */
  quarantined: string | undefined;
  /** The queues for whose waiting workloads its cards are held. */
  heldFor: string[];
  cards: MappedCard[];
}

export interface CardSources {
  devices: readonly GpuDevice[];
  nodes: readonly Node[];
  claims: readonly GpuClaim[];
  queues: readonly GpuQueue[];
}

/** It needs the right to list GPUDevices. What the user may not read beside them is left out. */
export async function readCardMap(kube: Kube, levels?: readonly string[]): Promise<MappedNode[]> {
  const [devices, nodes = [], claims = [], queues = []] = await Promise.all([
    listObjects(kube, GpuDevice),
    listObjects(kube, Node).catch(ignore(isForbidden)),
    listObjects(kube, GpuClaim).catch(ignore(isForbidden)),
    listObjects(kube, GpuQueue).catch(ignore(isForbidden)),
  ]);
  return mapCards({ devices, nodes, claims, queues }, levels);
}

const NATURAL = new Intl.Collator("en", { numeric: true });

/** The nodes that have cards, in order of their domains and then of their names. */
export function mapCards(
  { devices, nodes, claims, queues }: CardSources,
  levels: readonly string[] = USUAL_TOPOLOGY_LEVELS,
): MappedNode[] {
  const byName = new Map(nodes.map((node) => [node.metadata.name, node]));
  const inUse = levels.filter((key) => nodes.some(({ metadata }) => metadata.labels?.[key]));
  const idle = new Set(claims.filter(({ status }) => status?.measured?.idleSince).map(({ metadata }) => metadata.uid));
  const holds = queues.flatMap(({ metadata, status }) =>
    (status?.heldNodes ?? []).map((node) => ({ node, queue: metadata.name })),
  );
  const held = groupBy(holds, ({ node }) => node);

  const mapped = [...groupBy(devices, ({ status }) => status?.nodeName ?? "")].map(([name, own]): MappedNode => {
    const { metadata, spec } = byName.get(name) ?? {};
    const isQuarantined = spec?.taints?.some(({ key }) => key === QUARANTINED) ?? false;
    const cordoned = own.some(({ status }) => status?.cordoned);
    const cards = own.map((device) => ({ ...described(device), use: useOf(device, cordoned || isQuarantined, idle) }));
    return {
      name,
      domains: inUse.map((key) => metadata?.labels?.[key] ?? ""),
      cordoned,
      quarantined: isQuarantined ? (metadata?.annotations?.[QUARANTINED] ?? "it has the taint") : undefined,
      heldFor: held.get(name)?.map(({ queue }) => queue) ?? [],
      cards: cards.sort((a, b) => a.index - b.index),
    };
  });
  return mapped.sort((a, b) => NATURAL.compare(a.domains.join(), b.domains.join()) || NATURAL.compare(a.name, b.name));
}

/** What runs on a closed node goes on, so only its unused cards are out of service. */
function useOf({ status = {} }: GpuDevice, isClosed: boolean, idleClaims: ReadonlySet<string>): CardUse {
  const { state, used, holds = [], pods = [] } = status;
  if (state !== "Healthy") return "out";
  if (!used) return isClosed ? "out" : "free";
  const allAreBooked = holds.length > 0 && !pods.some(({ unbooked }) => unbooked);
  return allAreBooked && holds.every(({ claim }) => idleClaims.has(claim.uid)) ? "idle" : "working";
}

const described = oncePerObject((device: GpuDevice): Omit<MappedCard, "use"> => {
  const { holders: _, uuid: _uuid, ...card } = cardOf(device);
  const { holds = [], pods = [], lifecycle } = device.status ?? {};
  const booked = holds.map(({ claim, workload, queue, gpus }): CardUser => {
    const [kind = "", name = ""] = workload.split("/");
    return { namespace: claim.namespace, kind, name, queue, share: gpus };
  });
  const others = pods
    .filter(({ unbooked }) => unbooked)
    .map((pod): CardUser => {
      const [namespace = "", name = ""] = pod.name.split("/");
      return { namespace, kind: "Pod", name };
    });
  const unhealthySince = card.state === "Healthy" ? undefined : lifecycle?.since;
  return { ...card, users: [...booked, ...others], created: device.metadata.creationTimestamp, unhealthySince };
});
