import type { Factory } from "@remuda/core/controller";
import { Event, type Pod } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { containersOf, startProblemOf } from "@remuda/core/workload";
import { LRUCache } from "lru-cache";
import type { Blockage } from "../claims/pod-set-state.ts";
import { isAccepted } from "../ledger/pods.ts";

/** A kubelet repeats the Event every two minutes for as long as it fails. */
const STILL_FAILING_MS = 150_000;

function isBeingCreated(pod: Pod): boolean {
  const containers = containersOf(pod);
  return (
    isAccepted(pod) &&
    pod.status?.phase === "Pending" &&
    containers.length > 0 &&
    containers.every(({ state }) => state?.waiting)
  );
}

/** Knows since when the kubelet has been unable to start a pod's containers, which the pod's status does not say. */
@injectable()
export class BlockedPods {
  private readonly since = new LRUCache<string, number>({ max: 20_000 });

  constructor(@inject(tokens.factory) private readonly factory: Factory) {}

  /** By pod UID. `lookAgainAt` is for a pod that is only being created, of which no watch will tell more. */
  async among(
    pods: readonly Pod[],
    timeoutMs: number,
    now: number,
  ): Promise<{ blocked: Map<string, Blockage>; lookAgainAt: number }> {
    const blocked = new Map<string, Blockage>();
    for (const pod of pods) {
      const { uid } = pod.metadata;
      const problem = startProblemOf(pod);
      if (!problem && !isBeingCreated(pod)) this.since.delete(uid);
      if (!problem) continue;
      const since = Math.min(this.since.get(uid) ?? now, now);
      this.since.set(uid, since);
      blocked.set(uid, { since, message: problem.message });
    }

    const startedAt = ({ status }: Pod): number => Date.parse(status?.startTime ?? "") || now;
    const [slowest] = pods
      .filter((pod) => isBeingCreated(pod) && !blocked.has(pod.metadata.uid))
      .sort((a, b) => startedAt(a) - startedAt(b));
    if (!slowest) return { blocked, lookAgainAt: Infinity };
    if (now < startedAt(slowest) + timeoutMs) return { blocked, lookAgainAt: startedAt(slowest) + timeoutMs };
    const failure = await this.mountFailure(slowest, now);
    if (failure) blocked.set(slowest.metadata.uid, failure);
    return { blocked, lookAgainAt: now + timeoutMs / 2 };
  }

  /** Only Events tell a volume that cannot be mounted from a large image that is still being pulled. */
  private async mountFailure({ metadata: { namespace, name, uid } }: Pod, now: number): Promise<Blockage | undefined> {
    const { items } = await this.factory.kube
      .client(Event)
      .list({ namespace, fieldSelector: `involvedObject.uid=${uid}` });
    if (items.some(({ reason }) => reason === "Pulling")) return undefined;
    const failure = items.find(
      ({ reason = "", lastTimestamp }) =>
        ["FailedMount", "FailedCreatePodSandBox"].includes(reason) &&
        now - Date.parse(lastTimestamp ?? "") < STILL_FAILING_MS,
    );
    return (
      failure && { since: Date.parse(failure.metadata.creationTimestamp), message: `pod ${name}: ${failure.message}` }
    );
  }
}
