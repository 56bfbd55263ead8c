import { controllerOf, isKind, Job, Node, Pod } from "@remuda/core/resources";
import { type NodeHealth, nodeHealth } from "@remuda/core/workload";
import { type Findings, type Garbage, isKept } from "./candidate.ts";
import { belongsToWorkload } from "./kinds.ts";
import type { GcSettings } from "./settings.ts";
import type { Cached, Live } from "./views.ts";

export interface StuckSearch {
  cached: Cached;
  live: Live;
  settings: Pick<GcSettings, "GC_STUCK_SECONDS" | "GC_FORCE_UNREACHABLE">;
  now: number;
}

/** Our pods that stay Terminating because no kubelet is left to confirm their end. */
export function findStuckPods(search: StuckSearch): Required<Findings> {
  const { cached, live, now } = search;
  const findings: Required<Findings> = { candidates: [], warnings: [], due: Infinity };

  async function confirm({ metadata }: Pod, name: string): Promise<Garbage | undefined> {
    const pod = await live.get(Pod, metadata);
    if (pod?.metadata.uid !== metadata.uid || !isOurs(pod, cached)) return undefined;
    const health = nodeHealth(await live.get(Node, { name }));
    return stuckAt(pod, health, search) <= now ? garbageIfStuck(pod, health, search) : undefined;
  }

  for (const pod of cached.list(Pod)) {
    const name = pod.spec.nodeName;
    if (!name || !pod.metadata.deletionTimestamp || !isOurs(pod, cached)) continue;
    const health = nodeHealth(cached.get(Node, { name }));
    const due = stuckAt(pod, health, search);
    if (due > now) findings.due = Math.min(findings.due, due);
    else if (garbageIfStuck(pod, health, search))
      findings.candidates.push({ kind: Pod, object: pod, confirm: () => confirm(pod, name) });
    else {
      const remedy = "if the node is shut down, taint it node.kubernetes.io/out-of-service or delete it";
      const message = `the pod cannot end because node ${name} is unreachable, and it may still be running; ${remedy}`;
      findings.warnings.push({ object: pod, reason: "StuckTerminating", message });
    }
  }
  return findings;
}

function stuckAt(pod: Pod, health: NodeHealth, { settings }: StuckSearch): number {
  const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
  // With no grace period left, only a finalizer holds the pod, and that is its owner's to remove.
  if (!deletionTimestamp || !deletionGracePeriodSeconds || health.is === "ready" || isKept(pod)) return Infinity;
  // A deletion's timestamp is the end of its grace period.
  const since = Math.max(Date.parse(deletionTimestamp), health.is === "unreachable" ? health.since.getTime() : 0);
  return since + settings.GC_STUCK_SECONDS * 1000;
}

function garbageIfStuck(pod: Pod, health: NodeHealth, { settings }: StuckSearch): Garbage | undefined {
  const forced = (reason: Garbage["reason"], state: string): Garbage => {
    return { object: pod, reason, message: `it was stuck on node ${pod.spec.nodeName}, which ${state}`, force: true };
  };
  switch (health.is) {
    case "gone":
      return forced("NodeGone", "no longer exists");
    case "out-of-service":
      return forced("NodeOutOfService", "is out of service");
    case "unreachable":
      return settings.GC_FORCE_UNREACHABLE ? forced("NodeUnreachable", "is unreachable") : undefined;
    case "ready":
      return undefined;
  }
}

function isOurs(pod: Pod, cached: Cached): boolean {
  const controller = controllerOf(pod);
  if (!controller || !isKind(Job, controller)) return belongsToWorkload(pod);
  const job = cached.get(Job, { namespace: pod.metadata.namespace, name: controller.name });
  return job?.metadata.uid === controller.uid ? belongsToWorkload(job) : cached.wasOurJob(controller.uid);
}
