import { type Child, kept, patched } from "../apply/index.ts";
import {
  type ClaimGroup,
  type ClaimStatus,
  GpuClaim,
  type KubeObject,
  type LifecycleUpdate,
  lifecycleOf,
  nameSuffix,
  oncePerObject,
  type PodTemplate,
  type Ref,
  sameJson,
  sumBy,
} from "../resources/index.ts";
import { roundGpus } from "./card-requests.ts";
import { claimGroupsOf } from "./claim-groups.ts";
import { gated } from "./gate.ts";
import { gpusOf, gpusOfShape } from "./gpu-request.ts";
import { preferringOthers } from "./pinning.ts";
import type { PodSet } from "./pod-set.ts";
import { termsOf, termsPatch } from "./terms.ts";

export interface Booking {
  /**
   * - `unmanaged`: make pods as if there were no queues.
   * - `waiting`: have no pods of these groups.
   * - `admitted`: have `granted` pods of each.
   * - `evicted`: stop them all, at no cost to the retry budget. It turns to `waiting` once they are gone.
   */
  state: "unmanaged" | "waiting" | "admitted" | "evicted";
  /** Return these for as long as the workload wants its cards. Once they are left out, the cards go as its pods do. */
  children: Child[];
  claim?: GpuClaim | undefined;
  /** The queue's part of `status.lifecycle`. It has a phase, which overrules the workload's own, unless pods may run. */
  standing: Partial<LifecycleUpdate>;
  /** How many pods a group may have now. */
  granted(group: string): number;
  /** Whether a preemption has taken this pod from an elastic group. It is the one to stop, of those now too many. */
  isPreempted?(pod: KubeObject): boolean;
  /** A copy of a group's final template with the gate and its marks. Any other template is returned as it is. */
  prepare(group: string, template: PodTemplate): PodTemplate;
}

export function mayRun({ state }: Pick<Booking, "state">): boolean {
  return state === "unmanaged" || state === "admitted";
}

/** With `avoided`, its pods prefer any other node to those. */
export function unmanaged(groups: readonly PodSet[], avoided: readonly string[] = []): Booking {
  return {
    state: "unmanaged",
    children: [],
    standing: { gpus: roundGpus(sumBy(groups, ({ count, template }) => count * gpusOf(template))) },
    granted: (group) => groups.find(({ name }) => name === group)?.count ?? 0,
    prepare: (_, template) => preferringOthers(template, avoided),
  };
}

export const claimRefOf: (owner: KubeObject) => Ref = oncePerObject(({ kind, metadata }: KubeObject) => {
  const stem = `${kind.toLowerCase()}-${metadata.name}`.slice(0, 240).replace(/[.-]+$/, "");
  return { namespace: metadata.namespace, name: `${stem}-${nameSuffix(metadata.uid)}` };
});

export function minimumOf({ count, minCount = count }: Pick<ClaimGroup, "count" | "minCount">): number {
  return Math.min(count, minCount);
}

/** A group may have any name, `constructor` included. */
export function grantOf(status: ClaimStatus | undefined, group: string): number {
  const { granted = {} } = status ?? {};
  return (Object.hasOwn(granted, group) && granted[group]) || 0;
}

/** The cards that a claim needs before it can start. */
export function gpusToStart(groups: readonly ClaimGroup[], cardMiB?: number): number {
  return roundGpus(sumBy(groups, (group) => minimumOf(group) * gpusOfShape(group.shape, cardMiB)));
}

/** What a booking is worked out from. */
export interface BookingFacts {
  claim: GpuClaim | undefined;
  queue: string | undefined;
  /** Whether the workload has pods now, or Jobs that make pods. */
  started: boolean;
}

/** The booking of a workload whose GPUs Remuda manages. */
export function managed(
  owner: KubeObject,
  wanted: readonly PodSet[],
  seen: BookingFacts,
  groups: ClaimGroup[] = claimGroupsOf(wanted),
): Booking {
  const { claim, started } = seen;
  const preempted = new Set(claim?.status?.shrink?.pods);
  const groupNamed = (group: string): ClaimGroup | undefined => groups.find(({ name }) => name === group);
  const grant = ({ name, count }: ClaimGroup): number => Math.min(count, grantOf(claim?.status, name));
  const state = stateOf(
    seen,
    groups.every((group) => grant(group) >= minimumOf(group)),
  );

  // An evicted claim rejoins the queue only once its owner has no pods, or has stored the eviction in its own status.
  const noticed = !started || lifecycleOf(owner)?.phase === "Queued";
  const evictionsSeen = noticed ? claim?.status?.eviction?.count : claim?.spec.evictionsSeen;
  const spec = { gang: owner.metadata.uid, groups, evictionsSeen, terms: termsOf(owner) };
  return {
    state,
    children: [claimChild(owner, spec)],
    isPreempted: ({ metadata }) => preempted.has(metadata.uid),
    claim,
    standing: queuePlaceOf(owner, state, seen, groups),
    granted: (name) => {
      const group = groupNamed(name);
      return group && state === "admitted" ? grant(group) : 0;
    },
    prepare: (name, template) => {
      const group = groupNamed(name);
      return group ? gated(template, spec.gang, name, group.shape) : template;
    },
  };
}

function claimChild(owner: KubeObject, spec: GpuClaim["spec"]): Child {
  return patched(GpuClaim, { metadata: claimRefOf(owner), spec }, (existing) =>
    sameJson(existing.spec, spec)
      ? undefined
      : { spec: { ...spec, evictionsSeen: spec.evictionsSeen ?? null, terms: termsPatch(spec.terms) } },
  );
}

/**
 * The booking of a workload that runs on without one, as one that began with no GPUs does. Its pods stay as they are.
 * Those of `groups` are made with a gate, and each waits for cards of its own: a group's count is how many there are.
 */
export function partlyManaged(
  owner: KubeObject,
  wanted: readonly PodSet[],
  groups: readonly ClaimGroup[],
  claim: GpuClaim | undefined,
): Booking {
  const booking = unmanaged(wanted);
  const spec = {
    gang: owner.metadata.uid,
    groups: groups.map((group) => ({ ...group, minCount: 0, step: group.step ?? 1 })),
    partial: true,
    evictionsSeen: claim?.status?.eviction?.count,
  };
  const { reason, message } = claim?.status?.lifecycle ?? {};
  const preempted = new Set(claim?.status?.shrink?.pods);
  return {
    ...booking,
    claim,

    children: claim || groups.length > 0 ? [claimChild(owner, spec)] : [],
    standing: { ...booking.standing, ...(reason && { reason, message }) },
    isPreempted: ({ metadata }) => preempted.has(metadata.uid),
    prepare: (name, template) => {
      const group = groups.find((each) => each.name === name);
      return group ? gated(template, spec.gang, name, group.shape) : template;
    },
  };
}

/** The booking of a workload whose claim must not change. It is granted no new pod. */
export function held(owner: KubeObject, claim: GpuClaim, started: boolean): Booking {
  if (claim.spec.partial) return { ...unmanaged([]), claim, children: [kept(GpuClaim, claim)] };
  const seen = { claim, started, queue: lifecycleOf(owner)?.queue };
  const state = stateOf(seen, true);
  return {
    ...unmanaged([]),
    state,
    claim,
    children: [kept(GpuClaim, claim)],
    standing: queuePlaceOf(owner, state, seen, claim.spec.groups),
  };
}

function stateOf({ claim, started }: BookingFacts, coversMinimum: boolean): Booking["state"] {
  const phase = claim?.status?.lifecycle?.phase;
  if (phase === "Evicting" || phase === "Released" || (!claim && started)) return "evicted";
  return phase === "Admitted" && (started || coversMinimum) ? "admitted" : "waiting";
}

function queuePlaceOf(
  owner: KubeObject,
  state: Booking["state"],
  seen: BookingFacts,
  groups: readonly ClaimGroup[],
): Partial<LifecycleUpdate> {
  const { lifecycle, eviction } = seen.claim?.status ?? {};
  const queue = lifecycle ? lifecycle.queue : seen.queue;
  if (state === "admitted") return { admitted: true, queue, gpus: lifecycle?.gpus };

  const before = lifecycleOf(owner)?.phase;
  const preempted = eviction?.reason === "Preempted" && (before === "Running" || before === "Pending");
  const waiting = lifecycle?.phase === "Admitted" ? undefined : lifecycle;
  return {
    phase: "Queued",
    reason: waiting?.reason ?? "Queued",
    message: waiting?.message ?? "waiting for GPUs to be booked",
    queue,
    gpus: waiting?.gpus ?? gpusToStart(groups),
    keepsAttempt: state === "waiting" && !seen.started && !preempted,
    happened: preempted && lifecycle?.phase !== "Admitted" ? "preempted" : undefined,
  };
}
