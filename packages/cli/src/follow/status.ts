import { type Follower, label, placeIn, summaryOf, type Target } from "@remuda/client";
import { note } from "../output/print.ts";

/** Says on standard error whenever a workload's state, the reason for it or its place in the queue changes. */
export function statusPrinter(target: Target): Follower["state"] {
  const said = new Map<string, { line: string; withoutPlace: string }>();
  return (workloads, queue) => {
    for (const workload of workloads) {
      const { kind, name, state, reason, message, values = {} } = summaryOf(workload);
      if (state === "Unknown" || (reason === "SweepLimit" && target.sweep)) continue;
      const id = label(kind, name);
      const place = state === "Queued" ? placeIn(queue, id) : undefined;
      const estimate = place?.startsAt ? `, to start at about ${place.startsAt}` : "";
      const standing = place ? `, in place ${place.position} of ${place.waiting}${estimate}` : "";
      const given = Object.entries(values)
        .map((pair) => pair.join("="))
        .join(" ");
      const detail = message && state !== "Running" && state !== "Succeeded" ? `: ${message}` : "";
      const line = `${id}${given && ` (${given})`} is ${state}${standing}${detail}`;
      const last = said.get(id);
      // A job leaves the queue's view a moment before its own status says so.
      if (line === last?.line || line === last?.withoutPlace) continue;
      note(line);
      said.set(id, { line, withoutPlace: line.replace(standing, "") });
    }
  };
}
