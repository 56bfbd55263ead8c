import type {
  ClaimMember,
  GpuDevice,
  Hold,
  Node,
  Pod,
  PodShape,
  Ref,
  ResourceClaim,
  ResourceSlice,
} from "@remuda/core/resources";
import { GpuClaim } from "@remuda/core/resources";
import type { Portion, Report, Reported, Source } from "./report.ts";

/** The booking for one pod, and the claim that lists it. */
export interface ListedMember {
  claim: GpuClaim;
  member: ClaimMember;
}

/** All that bears on one node's cards. */
export interface NodeFacts {
  node: Node;
  devices: readonly GpuDevice[];
  members: readonly ListedMember[];
  /** Those bound to it, and those on their way there. */
  pods: readonly Pod[];
  slices: readonly ResourceSlice[];
  claimsAt(address: string): readonly ResourceClaim[];
}

/** A use of a card for which the ledger has no hold. */
export interface UnbookedUse extends Portion {
  /** The pod, as `namespace/name`. */
  name: string;
  /** Set if the pod itself says that it has this very card. */
  pod?: Pod;
}

export interface InventoryCard extends Reported {
  holds: readonly Hold[];
  unbooked: UnbookedUse[];
}

/** One way in which nodes offer cards. To add one, give it a folder beside this file and a line in `backends.ts`. */
export interface DeviceBackend {
  source: Source;
  manages(facts: NodeFacts): boolean;
  /** Undefined while the report is only partly published. It throws `Malformed` for one that cannot be read. */
  readCards(facts: NodeFacts): Report | undefined;
  /** Adds to each card the use by GPU pods that hold no booking. It returns a pod whose cards cannot be identified. */
  addUnbooked(cards: readonly InventoryCard[], pods: readonly Pod[], facts: NodeFacts): Pod | undefined;
  /** The members with the cards that their pods really have, where something else than the ledger picks those. */
  asAllocated?(cards: readonly Reported[], facts: NodeFacts): ListedMember[];
  /** Present if the plugin can deliver a chosen card or a share of one. Otherwise the kubelet picks whole cards. */
  handshake?: Handshake;
}

export interface NodeLock {
  /** In epoch milliseconds. */
  since: number;
  pod: Ref | undefined;
}

/**
 * How a device plugin is told which cards a pod gets. The kubelet does not tell a plugin which pod it is allocating
 * for, so one pod at a time is ungated on such a node, and a lock on the node names it.
 */
export interface Handshake {
  isUsedBy(node: Node): boolean;
  lockOf(node: Node): NodeLock | undefined;
  /** How long a lock that names no pod lasts. */
  namelessLockMs: number;
  /** The node's annotations that give the lock to a pod, or with none release it. */
  lockFor(pod: Pod | undefined, now: Date): Record<string, string | null>;
  /** The pod's annotations that name its cards. `cards` has one for each card request of the shape. */
  annotationsFor(
    pod: Pod,
    shape: PodShape,
    node: string,
    cards: readonly Pick<Reported, "uuid" | "memoryMiB">[],
    now: Date,
  ): Record<string, string>;
  /** The annotations that keep a pod that the kubelet turned away from being served the next pod's cards, if it could be. */
  withdrawal?: Record<string, null>;
  /** Whether a pod has been given those annotations for this node. */
  isAssignedTo(pod: Pod, node: string): boolean;
}
