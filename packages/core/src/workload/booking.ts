import { type Child, kept, patched } from "../apply/index.ts";
import {
  type ClaimGroup,
  type ClaimStatus,
  GpuClaim,
  InvalidSpec,
  type KubeObject,
  type LifecycleUpdate,
  lifecycleOf,
  MOST_GROUPS,
  MOST_MEMBERS,
  nameSuffix,
  type PodTemplate,
  type Ref,
  sameJson,
  sumBy,
} from "../resources/index.ts";
import { roundGpus } from "./card-requests.ts";
import { gated } from "./gate.ts";
import { gpusIn, gpusOf } from "./gpu-request.ts";
import { shapeOf } from "./shape.ts";

/** Pods of one shape. List only those that run together, with or without GPUs. */
export interface PodSet {
  name: string;
  /** With every container that the pods will have. */
  template: PodTemplate;
  /** Where the template is in the owner, for errors: `spec.headGroupSpec.template`. */
  field: string;
  count: number;
  /** The gang starts once this many fit, and is granted more as cards come free. All of them, unless given. */
  minCount?: number | undefined;
  /** Give it if pods join and leave a running gang, this many at a time. Their failure then never stops the others. */
  step?: number | undefined;
}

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
  /** A copy of a group's final template with the gate and its marks. Any other template is returned as it is. */
  prepare(group: string, template: PodTemplate): PodTemplate;
}

export function mayRun({ state }: Pick<Booking, "state">): boolean {
  return state === "unmanaged" || state === "admitted";
}

export function unmanaged(groups: readonly PodSet[]): Booking {
  return {
    state: "unmanaged",
    children: [],
    standing: { gpus: roundGpus(sumBy(groups, ({ count, template }) => count * gpusOf(template))) },
    granted: (group) => groups.find(({ name }) => name === group)?.count ?? 0,
    prepare: (_, template) => template,
  };
}

export function claimRefOf({ kind, metadata }: KubeObject): Ref {
  const stem = `${kind.toLowerCase()}-${metadata.name}`.slice(0, 240).replace(/[.-]+$/, "");
  return { namespace: metadata.namespace, name: `${stem}-${nameSuffix(metadata.uid)}` };
}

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
  return roundGpus(sumBy(groups, (group) => minimumOf(group) * gpusIn(group.shape.gpus, cardMiB)));
}

function claimGroupsOf(groups: readonly PodSet[]): ClaimGroup[] {
  let pods = 0;
  return groups.map(({ name, template, field, count, minCount, step }, index) => {
    pods += count;
    if (pods > MOST_MEMBERS || (step ?? 0) > MOST_MEMBERS || index >= MOST_GROUPS) {
      throw new InvalidSpec(
        field,
        `a workload in a GpuQueue has at most ${MOST_MEMBERS} pods in ${MOST_GROUPS} groups`,
      );
    }
    const least = minCount === undefined ? undefined : Math.min(minCount, count);
    return { name, count, minCount: least, step: step || undefined, shape: shapeOf(template, field) };
  });
}

export interface Circumstances {
  claim: GpuClaim | undefined;
  queue: string | undefined;
  started: boolean;
}

/** The booking of a workload whose GPUs Remuda manages. */
export function managed(owner: KubeObject, wanted: readonly PodSet[], seen: Circumstances): Booking {
  const { claim, started } = seen;
  const groups = claimGroupsOf(wanted);
  const groupNamed = (group: string): ClaimGroup | undefined => groups.find(({ name }) => name === group);
  const grant = ({ name, count }: ClaimGroup): number => Math.min(count, grantOf(claim?.status, name));
  const state = stateOf(
    seen,
    groups.every((group) => grant(group) >= minimumOf(group)),
  );

  const noticed = !started || lifecycleOf(owner)?.phase === "Queued";
  const evictionsSeen = noticed ? claim?.status?.eviction?.count : claim?.spec.evictionsSeen;
  const spec = { gang: owner.metadata.uid, groups, evictionsSeen };
  const child = patched(GpuClaim, { metadata: claimRefOf(owner), spec }, (existing) =>
    sameJson(existing.spec, spec) ? undefined : { spec: { ...spec, evictionsSeen: evictionsSeen ?? null } },
  );
  return {
    state,
    children: [child],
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

/** The booking of a workload whose claim must not change. It is granted no new pod. */
export function held(owner: KubeObject, claim: GpuClaim, started: boolean): Booking {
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

function stateOf({ claim, started }: Circumstances, coversMinimum: boolean): Booking["state"] {
  const phase = claim?.status?.lifecycle?.phase;
  if (phase === "Evicting" || phase === "Released" || (!claim && started)) return "evicted";
  return phase === "Admitted" && (started || coversMinimum) ? "admitted" : "waiting";
}

function queuePlaceOf(
  owner: KubeObject,
  state: Booking["state"],
  seen: Circumstances,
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
    happened: preempted && lifecycle?.phase !== "Admitted" ? "preempted" : undefined,
  };
}
