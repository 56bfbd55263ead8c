import type { RemudaEvent } from "@remuda/core/events";
import type { KubeObject } from "@remuda/core/resources";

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
