import type { MappedNode, QueueInTree, Summary } from "@remuda/client";
import { sumBy } from "@remuda/core/resources";
import type { WorkloadRef } from "./view.ts";

/** Something that will not mend itself, and where to look at it. */
export interface Concern {
  severity: "error" | "warning";
  title: string;
  detail: string;
  at: { node: string } | { queue: string } | { workload: WorkloadRef };
}

const LASTING_REASONS = new Set(["AboveLimit", "NeverFits", "PriorityClassNotFound", "StartFailed"]);
const UNATTENDED_MS = 15_000;
const SLOW_START_MS = 10 * 60_000;

/** The gravest first. */
export function concernsOf(
  { nodes, queues, rows }: { nodes: readonly MappedNode[]; queues: readonly QueueInTree[]; rows: readonly Summary[] },
  now: number,
): Concern[] {
  const ofQueues = queues.flatMap(({ name, problem }): Concern[] =>
    problem ? [{ severity: "error", title: `Queue ${name} is not ready`, detail: problem, at: { queue: name } }] : [],
  );
  const all = [...ofQueues, ...nodes.flatMap(ofNode), ...rows.flatMap((row) => ofWorkload(row, now))];
  return all.sort((a, b) => Number(a.severity === "warning") - Number(b.severity === "warning"));
}

function ofNode({ name, cards, cordoned, quarantined }: MappedNode): Concern[] {
  const at = { node: name };
  const failed = cards.filter(({ state }) => state !== "Healthy");
  if (quarantined) return [{ severity: "error", title: `${name} is set aside`, detail: quarantined, at }];
  if (failed.length > 0) {
    const title = `${name} has ${failed.length} of ${cards.length} cards out of service`;
    return [
      {
        severity: "error",
        title,
        detail: [...new Set(failed.map(({ problem, state }) => problem ?? state))].join("; "),
        at,
      },
    ];
  }
  const detail = `${sumBy(cards, ({ used }) => (used ? 0 : 1))} unused cards take no new work`;
  return cordoned ? [{ severity: "warning", title: `${name} is cordoned`, detail, at }] : [];
}

function ofWorkload(row: Summary, now: number): Concern[] {
  const { namespace = "", kind, name, state, since = row.created, reason = "", message = "", gpus, measured } = row;
  const concern = (severity: Concern["severity"], title: string, detail: string): Concern[] => [
    { severity, title: `${name} ${title}`, detail, at: { workload: { namespace, kind, name } } },
  ];
  const age = now - Date.parse(since);
  if (state === "Queued" && LASTING_REASONS.has(reason)) return concern("error", "cannot start", message);
  if (state === "Unknown" && age > UNATTENDED_MS)
    return concern("error", "has no status", "the service for its kind may be down");
  if (state === "Pending" && age > SLOW_START_MS) return concern("warning", "is slow to start", message);
  if (state === "Running" && measured?.idleSince)
    return concern("warning", `holds ${gpus} idle GPU${gpus === 1 ? "" : "s"}`, `in namespace ${namespace}`);
  return [];
}
