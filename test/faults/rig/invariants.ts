import type { RemudaEvent } from "@remuda/core/events";
import type { GpuDevice, KubeObject, Pod } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { QUEUES, type Rig } from "./rig.ts";

const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);
const cardsOf = ({ spec }: Pod) =>
  sum(spec.containers.map(({ resources }) => Number(resources?.limits?.["nvidia.com/gpu"] ?? 0)));

/** Judges a card by its holds, and a queue by the pods that have really been let through. */
export function overbooking({ seen }: Rig, changed: KubeObject) {
  const { name, namespace = "" } = changed.metadata;
  if (changed.kind === "GPUDevice") {
    const holds = (changed as GpuDevice).status?.holds ?? [];
    return sum(holds.map(({ gpus }) => gpus)) > 1 && `card ${name} is overbooked: ${JSON.stringify(holds)}`;
  }
  if (changed.kind !== "Pod" || !(namespace in QUEUES)) return false;
  const released = seen.core.pod.cache
    .list({ namespace })
    .filter((pod) => !pod.spec.schedulingGates?.length && !isPodFinished(pod));
  const used = sum(released.map(cardsOf));
  return used > QUEUES[namespace as keyof typeof QUEUES] && `queue ${namespace} runs pods with ${used} cards`;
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
