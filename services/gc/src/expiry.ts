import {
  controllerOf,
  isDeleting,
  isFinished,
  type Kind,
  type KubeObject,
  lifecycleOf,
  parseDuration,
  workloadKinds,
} from "@remuda/core/resources";
import { type Findings, type Garbage, holdsKept, type Search } from "./candidate.ts";

export const TTL = "remuda.dev/ttl-after-finished";

export type Expiry =
  { is: "never" } | { is: "unreadable"; message: string } | { is: "set"; at: number; message: string };

export function expiryOf(workload: KubeObject, defaultSeconds: number | undefined): Expiry {
  const written = workload.metadata.annotations?.[TTL];
  // Whatever controls a workload might make it again, and so run it twice.
  const fallback = controllerOf(workload) ? undefined : defaultSeconds;
  const seconds = written === undefined ? fallback : parseDuration(written);
  if (written !== undefined && seconds === undefined) {
    const remedy = "write it like 90s, 12h, 7d or 3600; until then the workload is not deleted";
    return { is: "unreadable", message: `annotation ${TTL}: ${JSON.stringify(written)} is not a duration; ${remedy}` };
  }
  const lifecycle = seconds === undefined || isDeleting(workload) ? undefined : lifecycleOf(workload);
  const ended = lifecycle && isFinished(lifecycle) ? Date.parse(lifecycle.since) : Number.NaN;
  if (seconds === undefined || Number.isNaN(ended)) return { is: "never" };
  const message = `it finished at ${lifecycle?.since}, and its time to live was ${written?.trim() ?? `${seconds}s`}`;
  return { is: "set", at: ended + seconds * 1000, message };
}

/** Finished workloads past their time to live. */
export function findExpired({ cached, live, settings, now }: Search): Findings {
  const findings: Required<Findings> = { candidates: [], warnings: [], due: Infinity };

  async function confirm(kind: Kind, { metadata }: KubeObject): Promise<Garbage | undefined> {
    const object = await live.get(kind, metadata);
    if (object?.metadata.uid !== metadata.uid || holdsKept(object, cached)) return undefined;
    const expiry = expiryOf(object, settings.GC_DEFAULT_TTL);
    return expiry.is === "set" && expiry.at <= now ? { object, reason: "Expired", message: expiry.message } : undefined;
  }

  for (const kind of workloadKinds) {
    for (const object of cached.list(kind)) {
      const expiry = expiryOf(object, settings.GC_DEFAULT_TTL);
      if (expiry.is === "unreadable") findings.warnings.push({ object, reason: "InvalidTTL", message: expiry.message });
      if (expiry.is !== "set") continue;
      if (expiry.at > now) findings.due = Math.min(findings.due, expiry.at);
      else if (!holdsKept(object, cached))
        findings.candidates.push({ kind, object, confirm: () => confirm(kind, object) });
    }
  }
  return findings;
}
