import { controllerOf, isKind, Job, Node, Pod } from "@remuda/core/resources";
import { type NodeHealth, nodeHealth } from "@remuda/core/workload";
import { type Findings, type Garbage, isKept, type Search } from "./candidate.ts";
import { belongsToWorkload } from "./kinds.ts";
import type { Cached } from "./views.ts";

/** Our pods that stay Terminating because no kubelet is left to confirm their end. */
export function findStuckPods(search: Search): Required<Findings> {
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

function stuckAt(pod: Pod, health: NodeHealth, { settings }: Search): number {
  const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
  // With no grace period left, only a finalizer holds the pod, and that is its owner's to remove.
  if (!deletionTimestamp || !deletionGracePeriodSeconds || health.is === "ready" || isKept(pod)) return Infinity;
  // A deletion's timestamp is the end of its grace period.
  const since = Math.max(Date.parse(deletionTimestamp), health.is === "unreachable" ? health.since.getTime() : 0);
  return since + settings.GC_STUCK_SECONDS * 1000;
}

const FORCED = {
  gone: { reason: "NodeGone", state: "no longer exists" },
  "out-of-service": { reason: "NodeOutOfService", state: "is out of service" },
  unreachable: { reason: "NodeUnreachable", state: "is unreachable" },
} as const;

function garbageIfStuck(pod: Pod, { is }: NodeHealth, { settings }: Search): Garbage | undefined {
  if (is === "ready" || (is === "unreachable" && !settings.GC_FORCE_UNREACHABLE)) return undefined;
  const { reason, state } = FORCED[is];
  return { object: pod, reason, message: `it was stuck on node ${pod.spec.nodeName}, which ${state}`, force: true };
}

function isOurs(pod: Pod, cached: Cached): boolean {
  const controller = controllerOf(pod);
  if (!controller || !isKind(Job, controller)) return belongsToWorkload(pod);
  const job = cached.get(Job, { namespace: pod.metadata.namespace, name: controller.name });
  return job?.metadata.uid === controller.uid ? belongsToWorkload(job) : cached.wasOurJob(controller.uid);
}
