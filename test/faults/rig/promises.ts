import type { GpuDevice, GpuQueue, KubeObject, Pod } from "@remuda/core/resources";
import { GANG_MEMBER, GpuClaim, isDeleting, isTrue, keyOf } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { QUEUES } from "./cluster.ts";
import type { Rig } from "./rig.ts";

const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);
const cardsOf = ({ spec }: Pod) =>
  (spec.resourceClaims?.length ?? 0) +
  sum(spec.containers.map(({ resources }) => Number(resources?.limits?.["nvidia.com/gpu"] ?? 0)));

/** Beside `maxGraceSeconds`, what docs/gpus.md allows for each victim. */
const SECONDS_PER_VICTIM = 40;

/** Checks the four promises of docs/gpus.md against each change of one run. */
export class Promises {
  /** By claim UID, when each victim was evicted for it since it was last admitted. */
  private readonly victimTimes = new Map<string, number[]>();
  /** By claim UID, the claims that it has taken cards from. */
  private readonly victimsOf = new Map<string, Set<string>>();

  constructor(private readonly rig: Rig) {}

  brokenBy(before: KubeObject | undefined, after: KubeObject) {
    const { rig } = this;
    if (after.kind === "GPUDevice") return misjudgedCard(after as GpuDevice);
    if (after.kind === "GpuQueue") return forgottenUse(before as GpuQueue | undefined, after as GpuQueue);
    if (after.kind === "Pod") {
      const [old, pod] = [before as Pod | undefined, after as Pod];
      return ungated(old, pod) || overbooking(rig, pod) || untoldVictim(rig, old, pod);
    }
    if (after.kind !== "GpuClaim") return false;
    const [old, claim] = [before as GpuClaim | undefined, after as GpuClaim];
    return (
      rollback(claim) ||
      unservedGuarantee(rig, claim) ||
      this.lateGuarantee(old, claim) ||
      this.endlessEviction(old, claim)
    );
  }

  /** 3. A claim for which others were evicted gets its cards within the stated time. */
  private lateGuarantee(before: GpuClaim | undefined, { metadata, status }: GpuClaim) {
    const times = this.victimTimes.get(metadata.uid);
    if (!times || (status?.members?.length ?? 0) <= (before?.status?.members?.length ?? 0)) return false;
    this.victimTimes.delete(metadata.uid);
    const allowed = times.length * ((QUEUES[metadata.namespace!]?.maxGraceSeconds ?? 300) + SECONDS_PER_VICTIM);
    const took = (performance.now() - times[0]!) / 1000;
    return took > allowed && `${keyOf(metadata)} got its cards after ${took} s, and ${allowed} s are promised`;
  }

  /** 4. No story submits a workload twice, so no two claims evict each other, and no gang is evicted again. */
  private endlessEviction(before: GpuClaim | undefined, claim: GpuClaim) {
    const { metadata, status } = claim;
    const wasEvicted = status?.eviction?.count !== before?.status?.eviction?.count;
    const evictedMembers = (each?: GpuClaim) => each?.status?.members?.filter(({ evicted }) => evicted).length ?? 0;
    const waitId = wasEvicted
      ? status?.eviction?.for
      : evictedMembers(claim) > evictedMembers(before) && status?.shrink?.for;
    if (!waitId) return false;
    const [preemptor = ""] = waitId.split("/");
    this.victimTimes.set(preemptor, [...(this.victimTimes.get(preemptor) ?? []), performance.now()]);
    this.victimsOf.set(preemptor, new Set(this.victimsOf.get(preemptor)).add(metadata.uid));
    if (this.victimsOf.get(metadata.uid)?.has(preemptor)) return `${keyOf(metadata)} was evicted by its own victim`;
    return (status?.eviction?.count ?? 0) > 1 && `${keyOf(metadata)} was evicted again`;
  }
}

/** 1 and 2. No story breaks a card, though one has its node set aside, and none has more than its whole held. */
function misjudgedCard({ metadata: { name }, status: { state, holds = [] } = {} }: GpuDevice) {
  if (state === "Unhealthy" && !name.startsWith("flaky-")) return `card ${name} shows as Unhealthy`;
  return sum(holds.map(({ gpus }) => gpus)) > 1 && `card ${name} is overbooked: ${JSON.stringify(holds)}`;
}

/** 2. A GPU pod in a queue's namespace has its gate until it is given a member. */
function ungated(before: Pod | undefined, pod: Pod) {
  const { namespace = "", name, annotations } = pod.metadata;
  const isFree = !pod.spec.schedulingGates?.length && !annotations?.[GANG_MEMBER];
  return !before && isFree && cardsOf(pod) > 0 && namespace in QUEUES && `pod ${name} has GPUs that nobody booked`;
}

/** What a queue has borrowed decays by half in a week, so within a run, or a day's jump of the clock, most of it stays. */
function forgottenUse(before: GpuQueue | undefined, after: GpuQueue) {
  const [had = 0, has = 0] = [before, after].map((queue) => queue?.status?.history?.borrowed?.gpuSeconds);
  return has < 0.8 * had - 1 && `queue ${after.metadata.name} had borrowed ${had} GPU seconds, and now ${has}`;
}

/** 1. No gang is rolled back. Every story's pods can start where they are booked. */
function rollback({ metadata, status }: GpuClaim) {
  const { reason = "Preempted", message } = status?.eviction ?? {};
  const isExpected =
    reason === (metadata.namespace === "timed" && status?.eviction ? "TimeLimitExceeded" : "Preempted");
  return !isExpected && `${keyOf(metadata)} did not start first time: ${message}`;
}

/** 2. Judged by the pods that have really been let through: no queue passes its limit, and no card has two. */
function overbooking({ seen }: Rig, { metadata: { namespace = "", labels = {} } }: Pod) {
  const released = seen.core.pod.cache.list().filter((pod) => !pod.spec.schedulingGates?.length && !isPodFinished(pod));
  const used = sum(released.filter((pod) => pod.metadata.namespace === namespace).map(cardsOf));
  if (used > (QUEUES[namespace]?.limit ?? Infinity)) return `queue ${namespace} runs pods with ${used} cards`;
  const named = Object.keys(labels).filter((key) => key.startsWith("gpustack.llmos.ai/gpu-"));
  const twice = named.find((key) => released.filter((pod) => pod.metadata.labels?.[key]).length > 1);
  return twice !== undefined && `${twice} was given to two pods`;
}

/** 3. A queue that is owed cards is never told that they are held for another. */
function unservedGuarantee({ seen }: Rig, { metadata: { namespace = "", name }, status }: GpuClaim) {
  const { reason, gpus = 0 } = status?.lifecycle ?? {};
  const others = seen.gpu.gpuClaim.cache.list({ namespace }).filter(({ metadata }) => metadata.name !== name);
  const isOwed = others.length === 0 && gpus <= (QUEUES[namespace]?.guaranteed ?? 0);
  return isOwed && reason === "HeldForAnother" && `${namespace}/${name} is kept below its guarantee by a hold`;
}

/** 4. A victim is told before it is deleted. How many pods go is bounded by each stage. */
function untoldVictim({ seen }: Rig, before: Pod | undefined, after: Pod) {
  if (!before || isDeleting(before) || !isDeleting(after) || isPodFinished(after)) return false;
  const { namespace, uid, name } = after.metadata;
  const isVictim = ({ status }: GpuClaim) =>
    status?.members?.some(
      ({ pod, evicted }) => pod?.uid === uid && (evicted ?? status.lifecycle?.phase === "Evicting"),
    );
  const isTold = isTrue(after.status?.conditions, "DisruptionTarget");
  const claim = seen.gpu.gpuClaim.cache.list({ namespace }).find(isVictim);
  return claim !== undefined && !isTold && `victim ${name} was not told: ${claim.status?.lifecycle?.message}`;
}
