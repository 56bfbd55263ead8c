import type { RemudaEvent } from "@remuda/core/events";
import type { Summary } from "./summary.ts";

/** One thing that happened to a workload. */
export interface Moment {
  time: string;
  type: string;
  message: string | undefined;
  /** The state that it left the workload in, if it changed that. */
  state: string | undefined;
}

const STATE_AFTER = new Map(
  Object.entries({
    created: "Pending",
    queued: "Queued",
    admitted: "Pending",
    running: "Running",
    restarted: "Pending",
    preempted: "Queued",
    suspended: "Suspended",
    resumed: "Pending",
    succeeded: "Succeeded",
    failed: "Failed",
    deleted: "Deleted",
  }),
);

/** One workload's events, oldest first. The records trail its status, so that supplies what they lack at either end. */
export function timelineOf(events: readonly RemudaEvent[], present: Summary | undefined): Moment[] {
  const moments = events.map(
    ({ time, data: { type, message, reason } }): Moment => ({
      time,
      type,
      message: type === "created" || type === "deleted" ? undefined : (message ?? reason),
      state: STATE_AFTER.get(type),
    }),
  );
  if (!present) return moments;
  const { created, since = created, state, message } = present;
  if (moments[0]?.type !== "created")
    moments.unshift({ time: created, type: "created", message: undefined, state: "Pending" });
  const last = moments.findLast((moment) => moment.state);
  if (last && last.state !== state && state !== "Unknown") {
    const time = Date.parse(since) < Date.parse(last.time) ? last.time : since;
    moments.push({ time, type: state.toLowerCase(), message, state });
  }
  return moments;
}
