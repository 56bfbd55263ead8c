// Whether a workload's cards do anything.
import {
  type ClaimMember,
  type GpuClaim,
  type GpuQueue,
  keyOf,
  type Measured,
  type Pod,
  sumBy,
} from "@remuda/core/resources";
import type { CardReading } from "../health/exporter.ts";

/** A card that only holds memory reads 0, and one that is polled now and then up to this. */
const IDLE_PERCENT = 2;

/** A member that has GPUs, with what is known of it. */
export interface MemberFacts {
  member: ClaimMember;
  pod: Pod | undefined;
  /** Those of its node. */
  readings: readonly CardReading[] | undefined;
  /** Whether the node's cards are known by their UUIDs, as they are not under the stock plugin. */
  hasUuids: boolean;
}

/** The cards that a member may be using. Where nothing tells which those are, all of its node's. */
function readingsFor({ member, pod, readings = [], hasUuids }: MemberFacts): {
  cards: CardReading[];
  areItsOwn: boolean;
} {
  const own = readings.filter(({ uuid, pods }) =>
    hasUuids && member.cards ? member.cards.includes(uuid.toLowerCase()) : pod && pods.includes(keyOf(pod.metadata)),
  );
  if (own.length >= Math.max(member.cards?.length ?? 0, 1)) return { cards: own, areItsOwn: true };
  const isWhole = !hasUuids && readings.length >= (member.gpus ?? 0);
  return { cards: isWhole ? [...readings] : [], areItsOwn: readings.length === member.gpus };
}

export interface Activity {
  /** Undefined unless every card of the workload has a reading. */
  reading: Measured | undefined;
  /** `unknown` while a pod has yet to start, or a reading is missing. */
  is: "working" | "idle" | "unknown";
}

export function activityOf(members: readonly MemberFacts[]): Activity {
  const found = members.map(readingsFor);
  const cards = [...new Set(found.flatMap((each) => each.cards))];
  const isComplete = members.length > 0 && found.every((each) => each.cards.length > 0);
  const total = (figure: keyof Measured): number | undefined =>
    isComplete && cards.every((card) => card[figure] !== undefined)
      ? sumBy(cards, (card) => card[figure] ?? 0)
      : undefined;

  const utilization = total("utilizationPercent");
  const isBusy = ({ utilizationPercent = 0 }: CardReading): boolean => utilizationPercent > IDLE_PERCENT;
  const works = found.some((each) => each.areItsOwn && each.cards.some(isBusy));
  const isIdle =
    utilization !== undefined && !cards.some(isBusy) && members.every(({ pod }) => pod?.status?.phase === "Running");
  const reading = {
    utilizationPercent: utilization && utilization / cards.length,
    memoryUsedMiB: total("memoryUsedMiB"),
  };
  return {
    reading: found.every(({ areItsOwn }) => areItsOwn) ? reading : undefined,
    is: works ? "working" : isIdle ? "idle" : "unknown",
  };
}

export type IdlePolicy = NonNullable<GpuQueue["spec"]["idle"]>;

/** That of a claim's queue, or else of its nearest parent that has one. */
export function idlePolicyOf(
  { status }: GpuClaim,
  queueNamed: (name: string) => GpuQueue | undefined,
): IdlePolicy | undefined {
  const visited = new Set<GpuQueue>();
  for (
    let queue = queueNamed(status?.lifecycle?.queue ?? "");
    queue && !visited.has(queue);
    queue = queueNamed(queue.spec.parent ?? "")
  ) {
    if (queue.spec.idle) return queue.spec.idle;
    visited.add(queue);
  }
  return undefined;
}

export function isExempt(
  { exempt = [] }: IdlePolicy,
  namespace: string,
  { kind, name }: { kind: string; name: string },
): boolean {
  const own = [namespace, kind.toLowerCase(), name];
  return exempt.some((pattern) =>
    pattern
      .toLowerCase()
      .split("/")
      .every((part, i) => part === "*" || part === own[i]),
  );
}
