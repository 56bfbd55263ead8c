import type { AITrainingJob } from "@remuda/core/resources";
import type { Booking, PodSet } from "@remuda/core/workload";
import type { ElasticSettings } from "../settings.ts";
import { roleLabels } from "./names.ts";
import { recordOf } from "./record.ts";
import type { Role } from "./spec.ts";

/** When an `Auto` role may next ask for more cards, in milliseconds since 1970. */
export function growsAt(
  { status }: AITrainingJob,
  settings: Pick<ElasticSettings, "AITJ_GROW_INTERVAL_SECONDS">,
): number {
  // Growing reruns every pod, which a job that has begun to finish does not want.
  if (Object.values(status?.roles ?? {}).some(({ succeeded }) => succeeded?.length)) return Infinity;
  // The stored time is rounded down to a second.
  return status?.resizeTime ? Date.parse(status.resizeTime) + (settings.AITJ_GROW_INTERVAL_SECONDS + 1) * 1000 : 0;
}

/** What a role asks of its queue. It never asks for cards that it would have to leave idle until it may grow. */
export function podSetOf(job: AITrainingJob, role: Role, mayGrow: boolean): PodSet {
  const labels = { ...job.metadata.labels, ...role.template.metadata?.labels, ...roleLabels(job, role) };
  const group = { name: role.id, template: role.template, labels, field: `${role.field}.template` };
  const size = recordOf(job, role).replicas;
  const queued = !job.status?.roles || job.status.lifecycle?.phase === "Queued";
  switch (role.edlPolicy) {
    case "Never":
      return { ...group, count: size };
    case "Manual":
      if (queued || size >= role.replicas) return { ...group, count: role.replicas };
      // It runs on at its present size, and takes the cards for the new one all at once.
      return { ...group, count: role.replicas, minCount: size, step: role.replicas - size };
    case "Auto": {
      const count = mayGrow || queued ? role.most : Math.min(Math.max(size, role.least), role.most);
      return { ...group, count, minCount: queued ? role.least : Math.min(role.least, size) };
    }
  }
}

/** The size that a role should have now that its pods may run. */
export function sizeFor(job: AITrainingJob, role: Role, booking: Pick<Booking, "state" | "granted">): number {
  const size = recordOf(job, role).replicas;
  if (role.edlPolicy === "Never") return size;
  if (booking.state === "unmanaged") return role.replicas;
  const granted = booking.granted(role.id);
  return granted >= role.least ? granted : size;
}
