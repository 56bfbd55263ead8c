import type { RemudaEvent } from "@remuda/core/events";
import { groupBy, RAY_CLUSTER_OWNERS, workloadKinds } from "@remuda/core/resources";
import { label } from "./kinds.ts";
import type { Summary } from "./summary.ts";

const ENDINGS = new Map([
  ["succeeded", "Succeeded"],
  ["failed", "Failed"],
]);

/** What its events tell of a workload that is gone. One that had not ended was `Cancelled`. */
export type DeletedWorkload = Summary & { uid: string; deleted: string };

/** `events` are oldest first. A workload's children are left out. */
export function deletedWorkloads(events: readonly RemudaEvent[]): DeletedWorkload[] {
  const kinds = new Set(workloadKinds.map(({ kind }) => kind));
  const own = events.filter(({ data }) => kinds.has(data.kind) && !RAY_CLUSTER_OWNERS.includes(data.owner?.kind ?? ""));
  return [...groupBy(own, ({ data }) => data.uid).values()].flatMap((all): DeletedWorkload[] => {
    const deletion = all.find(({ data }) => data.type === "deleted");
    if (!deletion) return [];
    const ending = all.findLast(({ data }) => ENDINGS.has(data.type));
    const { kind, namespace, name = "", uid = "", owner } = deletion.data;
    const { queue, gpus = 0 } = all.findLast(({ data }) => data.gpus)?.data ?? {};
    return [
      {
        kind,
        namespace,
        name,
        uid,
        state: ENDINGS.get(ending?.data.type ?? "") ?? "Cancelled",
        since: (ending ?? deletion).time,
        reason: ending?.data.reason,
        message: ending?.data.message,
        queue,
        gpus,
        owner: owner && label(owner.kind, owner.name),
        user: undefined,
        sweep: undefined,
        values: undefined,
        created: (all[0] ?? deletion).time,
        attempt: 1 + all.filter(({ data }) => data.type === "restarted" || data.type === "preempted").length,
        deleted: deletion.time,
      },
    ];
  });
}
