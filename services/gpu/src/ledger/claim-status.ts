import type { Problem } from "@remuda/core/controller";
import {
  type ClaimMember,
  type ClaimPhase,
  type ClaimStatus,
  type GpuClaim,
  type PodShape,
  record,
  sumBy,
  timestamp,
} from "@remuda/core/resources";
import { grantOf, ifAny, roundGpus } from "@remuda/core/workload";

// Every change of a claim's status is made by one of these functions, so its events always match what it holds.

export function phaseOf(status: ClaimStatus | undefined): ClaimPhase {
  const phase = status?.lifecycle?.phase;
  return phase === "Admitted" || phase === "Evicting" || phase === "Released" ? phase : "Queued";
}

/** A group's members, less those that a preemption has taken. */
export function membersOf(status: ClaimStatus | undefined, group: string): ClaimMember[] {
  return status?.members?.filter((member) => member.group === group && !member.evicted) ?? [];
}

export function heldBy(members: readonly ClaimMember[] = []): number {
  return roundGpus(sumBy(members, ({ gpus = 0 }) => gpus));
}

/** The status with other members. `remuda usage` relies on one event for each change of the amount held. */
export function withMembers(status: ClaimStatus, members: readonly ClaimMember[], now: Date): ClaimStatus {
  const gpus = heldBy(members);
  const events = gpus === heldBy(status.members) ? [] : [gpus > 0 ? "admitted" : "released"];
  const shapes = Object.entries(status.shapes ?? {}).filter(([digest]) =>
    members.some(({ shape }) => shape === digest),
  );
  const stopping = members.flatMap(({ evicted, pod }) => (evicted && pod ? pod.uid : []));
  return {
    ...status,
    members: ifAny([...members]),
    shrink: status.shrink && { ...status.shrink, pods: ifAny(stopping) },
    shapes: shapes.length > 0 ? Object.fromEntries(shapes) : undefined,
    lifecycle: record(status.lifecycle, { ...status.lifecycle, phase: phaseOf(status), gpus }, events, now),
  };
}

/** A group keeps its grant while a lost member is replaced, so that its owner stops no pod over it. */
export function grantsOf({ spec, status }: GpuClaim, members: readonly ClaimMember[]): Record<string, number> {
  const filled = (name: string): number => members.filter(({ group, evicted }) => group === name && !evicted).length;
  return Object.fromEntries(
    spec.groups.map(({ name, count }) => [name, Math.min(count, Math.max(grantOf(status, name), filled(name)))]),
  );
}

/** Undefined once any member has had a pod, so that a group of a later stage may take as long as it likes. */
export function idleSince(status: ClaimStatus, members: readonly ClaimMember[], now: Date): string | undefined {
  const idle = members.length > 0 && !members.some(({ pod }) => pod);
  return idle ? notAfter(status.idleSince, now) : undefined;
}

/** A stored time, or now if there is none. A clock that is set back must not put it in the future. */
export function notAfter(time: string | undefined, now: Date): string {
  return time !== undefined && time < timestamp(now) ? time : timestamp(now);
}

export interface Joining {
  members: readonly ClaimMember[];
  shapes: Record<string, PodShape>;
  queue: string | undefined;
  leftToScheduler?: string | undefined;
}

/** What an admitted claim says while it waits for nothing. */
export function admittedReason({ leftToScheduler: why }: Pick<ClaimStatus, "leftToScheduler">): Problem | undefined {
  return why ? { reason: "LeftToScheduler", message: `admitted on quota alone, because ${why}` } : undefined;
}

export function admitted(claim: GpuClaim, joined: Joining, now: Date): ClaimStatus {
  const { members, shapes, queue, leftToScheduler } = joined;
  const { spec, status = {} } = claim;
  const all = [...(status.members ?? []), ...members];
  // A group that joins a running gang from nothing is no part of the gang's start, and so can never roll it back.
  const joining =
    phaseOf(status) === "Admitted" ? spec.groups.filter(({ name, step }) => step && !grantOf(status, name)) : [];
  const started = [...new Set([...(status.started ?? []), ...joining.map(({ name }) => name)])];
  const next = {
    ...status,
    lifecycle: record(status.lifecycle, { phase: "Admitted", queue, ...admittedReason(joined) }, [], now),
    leftToScheduler,
    shapes: { ...status.shapes, ...shapes },
    granted: grantsOf(claim, all),
    started: started.length > 0 ? started : undefined,
    idleSince: idleSince(status, all, now),
  };
  return withMembers(next, all, now);
}

export interface EvictionCause {
  reason: string;
  message: string;
  for?: string;
  graceSeconds?: number;
  moved?: boolean | undefined;
  /** Nodes that let its pods down. A claim that names any waits a while before it is tried again. */
  failedNodes?: readonly string[];
  /** Set beside that if only a person can mend the cause, so that it waits as long as any does. */
  waitsLong?: boolean;
}

const MOST_AVOIDED = 32;
const FIRST_RETRY_MS = 2000;
export const LONGEST_RETRY_MS = 300_000;

/** The nodes that have failed a claim's pods, or its workload's last attempts. */
export function avoidedNodes({ spec, status }: GpuClaim): string[] | undefined {
  return spec.terms?.avoid ? [...(status?.avoid ?? []), ...spec.terms.avoid] : status?.avoid;
}

export function avoiding({ avoid = [] }: ClaimStatus, nodes: readonly string[]): string[] | undefined {
  const all = [...avoid.filter((node) => !nodes.includes(node)), ...new Set(nodes)].slice(-MOST_AVOIDED);
  return all.length > 0 ? all : undefined;
}

export function evicting(
  status: ClaimStatus,
  { failedNodes, waitsLong, ...cause }: EvictionCause,
  now: Date,
): ClaimStatus {
  const count = (status.eviction?.count ?? 0) + 1;
  const wait = waitsLong ? LONGEST_RETRY_MS : Math.min(FIRST_RETRY_MS * 2 ** (count - 1), LONGEST_RETRY_MS);
  const { reason, message } = cause;
  const update = { ...status.lifecycle, since: undefined, phase: "Evicting", reason, message };
  return {
    ...status,
    lifecycle: record(status.lifecycle, update, cause.reason === "Preempted" ? ["preempted"] : [], now),
    eviction: { ...cause, count, retryAt: failedNodes && timestamp(new Date(now.getTime() + wait)) },
    avoid: avoiding(status, failedNodes ?? []),
    failedStarts: failedNodes ? (status.failedStarts ?? 0) + 1 : status.failedStarts,
    leftToScheduler: undefined,
    promisedRunSeconds: undefined,
    granted: undefined,
    started: undefined,
    shortSince: undefined,
    growsAt: undefined,
    measured: undefined,
    idleSince: undefined,
  };
}

/** The status once these members are taken from elastic groups. They keep their cards until their pods have stopped. */
export function shrinking(status: ClaimStatus, ids: ReadonlySet<string>, cause: EvictionCause, now: Date): ClaimStatus {
  const evicted = { at: timestamp(now), graceSeconds: cause.graceSeconds };
  const members = (status.members ?? []).map((member) => (ids.has(member.id) ? { ...member, evicted } : member));
  const groups = new Set(members.filter(({ id }) => ids.has(id)).map(({ group }) => group));
  const lowered = [...groups].map((group) => [group, membersOf({ members }, group).length]);
  const granted = { ...status.granted, ...Object.fromEntries(lowered) };
  return withMembers({ ...status, granted, shrink: { message: cause.message, for: cause.for } }, members, now);
}

export function inPhase(status: ClaimStatus, phase: ClaimPhase, now: Date): ClaimStatus {
  return { ...status, lifecycle: record(status.lifecycle, { ...status.lifecycle, since: undefined, phase }, [], now) };
}
