import type { Factory } from "../controller/factory.ts";
import { type Controller, changed, type SharedControllers } from "../controller/index.ts";
import { ignore, isNotFound } from "../kube/index.ts";
import { GpuClaim, GpuQueue, type KubeObject, lifecycleOf, type PodTemplate, queueFor } from "../resources/index.ts";
import { type Booking, claimRefOf, held, managed, type PodSet, unmanaged } from "./booking.ts";
import { asksFor, NVIDIA, VOLCANO } from "./gpu-request.ts";

/** Labels and annotations by which a workload or its pods name another queueing system. */
const FOREIGN_MARKS = [
  "kueue.x-k8s.io/queue-name",
  "kai.scheduler/queue",
  "volcano.sh/queue-name",
  "scheduling.volcano.sh/queue-name",
  "scheduling.k8s.io/group-name",
  "scheduling.x-k8s.io/pod-group",
  "yunikorn.apache.org/queue",
  "ray.io/scheduler-name",
];

function hasForeignMark({ labels, annotations }: NonNullable<PodTemplate["metadata"]> = {}): boolean {
  return FOREIGN_MARKS.some((mark) => labels?.[mark] ?? annotations?.[mark]);
}

export function namesOtherScheduler(template: PodTemplate): boolean {
  const scheduler = template.spec.schedulerName || "default-scheduler";
  return scheduler !== "default-scheduler" || hasForeignMark(template.metadata) || asksFor(template, VOLCANO);
}

/**
 * Books GPUs for workloads, on behalf of `registerWorkload`. A service that uses either needs:
 * - `GpuQueue` and `GpuClaim` in its `consumesState`;
 * - `gpuqueues`: get, list (cluster); `gpuclaims`: get, list, create, patch, delete (namespaced).
 */
export class Gangs {
  private readonly claims: Controller<GpuClaim>;
  private readonly queues: Controller<GpuQueue>;

  constructor(factory: Factory);
  constructor(controllers: SharedControllers);
  constructor(controllers: SharedControllers) {
    this.claims = controllers.for(GpuClaim);
    this.queues = controllers.for(GpuQueue);
  }

  /** Reconciles an owner when its booking changes, and not each time that one of its pods is given a member. */
  wake<T extends KubeObject>(controller: Controller<T>): void {
    controller.owns(this.claims);
    controller.filterChildUpdates(
      this.claims,
      changed(({ metadata, status }) => [
        { ...metadata, resourceVersion: "" },
        status?.lifecycle,
        status?.granted,
        status?.eviction,
      ]),
    );
  }

  /** The booking of a workload that cannot say what it needs, if it has a claim. That claim stays as it is. */
  hold(owner: KubeObject, started: boolean): Booking | undefined {
    const claim = this.claimOf(owner);
    return claim && held(owner, claim, started);
  }

  claimOf(owner: KubeObject): GpuClaim | undefined {
    return this.claims.cache.get(claimRefOf(owner));
  }

  /**
   * Call it in every reconcile in which the workload wants pods. `started` says that it has pods or Jobs now: such a
   * workload is never taken into a queue. Throws `InvalidSpec` for a request that cannot be booked.
   */
  async book(owner: KubeObject, groups: readonly PodSet[], { started }: { started: boolean }): Promise<Booking> {
    const claim = this.claimOf(owner);
    const last = lifecycleOf(owner)?.queue;
    // Pods that were made with a gate would never start again without a claim, so one deleted by hand is made anew.
    if (claim || (started && last)) return managed(owner, groups, { claim, queue: last, started });

    const { labels, annotations, namespace = "" } = owner.metadata;
    const wantsGpus = groups.some(({ template }) => asksFor(template, NVIDIA));
    const foreign =
      hasForeignMark({ labels, annotations }) || groups.some((each) => namesOtherScheduler(each.template));
    if (started || !wantsGpus || foreign) return unmanaged(groups);

    const queue = queueFor(namespace, this.queues.cache.list()) ?? queueFor(namespace, await this.liveQueues());
    return queue ? managed(owner, groups, { claim, queue: queue.metadata.name, started }) : unmanaged(groups);
  }

  /** A queue applied together with a workload may not have reached the cache yet. */
  private async liveQueues(): Promise<GpuQueue[]> {
    return (await this.queues.client.list().catch(ignore(isNotFound)))?.items ?? [];
  }
}
