import type { RemudaEvent } from "@remuda/core/events";
import type { GpuDevice, KubeObject, Pod } from "@remuda/core/resources";
import { GpuClaim, isDeleting, isTrue, keyOf } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { QUEUES, type Rig } from "./rig.ts";

const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);
const cardsOf = ({ spec }: Pod) =>
  sum(spec.containers.map(({ resources }) => Number(resources?.limits?.["nvidia.com/gpu"] ?? 0)));

/** Which of the four promises of docs/gpus.md a change breaks, if any. */
export function brokenPromise(rig: Rig, before: KubeObject | undefined, after: KubeObject) {
  if (after.kind === "Pod")
    return overbooking(rig, after as Pod) || untoldVictim(rig, before as Pod | undefined, after as Pod);
  if (after.kind === "GpuClaim") return rollback(after as GpuClaim) || unservedGuarantee(rig, after as GpuClaim);
  if (after.kind !== "GPUDevice") return false;
  const holds = (after as GpuDevice).status?.holds ?? [];
  return (
    sum(holds.map(({ gpus }) => gpus)) > 1 && `card ${after.metadata.name} is overbooked: ${JSON.stringify(holds)}`
  );
}

/** 1. No gang is rolled back. Every story's pods can start where they are booked. */
function rollback({ metadata, status }: GpuClaim) {
  const { reason = "Preempted", message } = status?.eviction ?? {};
  return reason !== "Preempted" && `${keyOf(metadata)} did not start first time: ${message}`;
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

/** 3. A queue that is owed cards is never told that they are held for another. How long it waits is bounded by its story. */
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
  return seen.gpu.gpuClaim.cache.list({ namespace }).some(isVictim) && !isTold && `victim ${name} was not told`;
}

/** A gap's own time is in whole seconds, and the rig learns of a change a moment after it is made. */
const SLACK_MS = 2000;

/** An event that some object owes, and when the rig saw the change that it tells of. */
export interface Owed {
  id: string;
  object: KubeObject;
  at: number;
}

/** The events that are not stored, less those that fell inside a gap announced for their kind and namespace. */
export function missingEvents(stored: RemudaEvent[], owed: Owed[]) {
  const ids = new Set(stored.map(({ id }) => id));
  const gaps = stored.filter(({ data }) => data.type === "gap");
  const isInGap = ({ object: { kind, metadata }, at }: Owed) =>
    gaps.some(
      ({ data, time }) =>
        data.kind === kind &&
        (data.namespace ?? metadata.namespace) === metadata.namespace &&
        (data.since === undefined || Date.parse(data.since) - SLACK_MS <= at) &&
        at <= Date.parse(time) + SLACK_MS,
    );
  return owed
    .filter((event) => !ids.has(event.id) && !isInGap(event))
    .map(
      ({ id, object: { kind, metadata } }) =>
        `${id.replace(`${metadata.uid}:`, "")} of ${kind} ${metadata.name} is missing`,
    );
}
