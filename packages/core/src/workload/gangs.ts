import type { SharedControllers } from "../controller/controller.ts";
import { Controller } from "../controller/controller.ts";
import type { Factory } from "../controller/factory.ts";
import { changed } from "../controller/predicates.ts";
import { ignore, isNotFound } from "../kube/errors.ts";
import { Pod } from "../resources/builtin/pod.ts";
import { groupBy } from "../resources/collections.ts";
import { GpuClaim } from "../resources/gpu/claim.ts";
import { GANG, GANG_GROUP } from "../resources/gpu/marks.ts";
import { GpuQueue, queueFor } from "../resources/gpu/queue.ts";
import { lifecycleOf } from "../resources/lifecycle.ts";
import type { KubeObject } from "../resources/object.ts";
import type { PodTemplate } from "../resources/pod-template.ts";
import { AdmittedShapes } from "./admitted-shapes.ts";
import type { Booking } from "./booking.ts";
import { claimRefOf, held, managed, partlyManaged, unmanaged } from "./booking.ts";
import { CappedGrace } from "./capped-grace.ts";
import { admittedGroups, claimGroupsOf } from "./claim-groups.ts";
import { withRuntimeClass } from "./gate.ts";
import { asksForAccelerators } from "./gpu-request.ts";
import { OtherQueues } from "./other-queues.ts";
import { isPodFinished } from "./pod-problem.ts";
import type { PodSet } from "./pod-set.ts";
import type { PodLike } from "./requests.ts";
import { avoidedBy } from "./terms.ts";

/**
 * Books GPUs for workloads, on behalf of `registerWorkload`. A service that uses either needs:
 * - `GpuQueue` and `GpuClaim` in its `consumesState`;
 * - `gpuqueues`: get, list (cluster); `gpuclaims`: get, list, create, patch, delete (namespaced);
 * - `pods`: create, for a dry run. Without it, a gang is first booked as its templates describe it;
 * - `pods`: delete, to cap a victim's grace period.
 */
export class Gangs {
  private readonly claims: Controller<GpuClaim>;
  private readonly queues: Controller<GpuQueue>;
  private readonly shapes: AdmittedShapes;
  private readonly otherQueues: OtherQueues;
  private readonly cappedGrace: CappedGrace;

  constructor(factory: Factory);
  constructor(controllers: SharedControllers);
  constructor(controllers: SharedControllers) {
    this.claims = controllers.for(GpuClaim);
    this.queues = controllers.for(GpuQueue);
    this.shapes = new AdmittedShapes(controllers.kube);
    this.otherQueues = new OtherQueues(controllers.kube);
    this.cappedGrace = new CappedGrace(controllers.kube.client(Pod));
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
        status?.shrink,
      ]),
    );
  }

  /** The booking of a workload that cannot say what it needs, if it has a claim. That claim stays as it is. */
  hold(owner: KubeObject, started: boolean): Booking | undefined {
    const claim = this.claimOf(owner);
    return claim && held(owner, claim, started);
  }

  /**
   * Call it before deleting a victim's pods, or they keep their own grace period. `isStored` says that the
   * owner will not take their end for a failure, as when its status already shows the eviction.
   */
  capGrace(owner: KubeObject, { isStored }: { isStored: boolean }): Promise<void> {
    return this.cappedGrace.deletePods(this.claimOf(owner), isStored);
  }

  claimOf(owner: KubeObject): GpuClaim | undefined {
    return this.claims.cache.get(claimRefOf(owner));
  }

  /**
   * Call it in every reconcile in which the workload wants pods. `started` says that it has pods or Jobs now. If those
   * began without a booking they run on, and given `pods`, the workload's own, the GPU pods that it makes later are
   * booked one by one. Throws `InvalidSpec` for a request that cannot be booked.
   */
  async book(
    owner: KubeObject,
    podSets: readonly PodSet[],
    { started, pods }: { started: boolean; pods?: readonly Pod[] | undefined },
  ): Promise<Booking> {
    const { namespace = "" } = owner.metadata;
    const claim = this.claimOf(owner);
    if (claim?.spec.partial) {
      // With no pod left it starts anew as one gang, once this claim has gone.
      return started ? this.bookLater(owner, podSets, pods ?? []) : { ...unmanaged([]), state: "waiting" };
    }

    // Pods that were made with a gate would never start again without a claim, so one deleted by hand is made anew.
    const wasBooked = claim !== undefined || (started && lifecycleOf(owner)?.queue !== undefined);
    if (!wasBooked && started)
      return pods ? this.bookLater(owner, podSets, pods) : unmanaged(podSets, avoidedBy(owner));
    const queue = wasBooked
      ? (lifecycleOf(owner)?.queue ?? queueFor(namespace, this.queues.cache.listValid())?.metadata.name)
      : (await this.queueOf(owner, podSets, { live: true }))?.metadata.name;
    if (!wasBooked && !queue) return unmanaged(podSets, avoidedBy(owner));
    const toRun = podSets.map((podSet) => ({ ...podSet, template: this.withRuntimeClass(owner, podSet.template) }));
    const groups = await admittedGroups(this.shapes, owner, toRun, claim);
    return this.addingRuntimeClass(owner, managed(owner, podSets, { claim, queue, started }, groups));
  }

  /** A template with the RuntimeClass that its owner's queue gives to GPU pods. */
  withRuntimeClass({ metadata }: KubeObject, template: PodTemplate): PodTemplate {
    return withRuntimeClass(template, queueFor(metadata.namespace ?? "", this.queues.cache.listValid()));
  }

  /** Books only the GPU pods that are made from now on, each as it appears among `pods`. */
  async bookLater(owner: KubeObject, podSets: readonly PodSet[], pods: readonly Pod[]): Promise<Booking> {
    const claim = this.claimOf(owner);
    const booked = pods.filter((pod) => pod.metadata.labels?.[GANG] === owner.metadata.uid && !isPodFinished(pod));
    const isInQueue = claim ?? booked[0] ?? (await this.queueOf(owner, podSets, { live: false }));
    if (!isInQueue) return unmanaged(podSets, avoidedBy(owner));
    const byGroup = groupBy(booked, ({ metadata }) => metadata.annotations?.[GANG_GROUP]);
    const later = podSets
      .filter(({ name, template }) => asksForGpus(template) || byGroup.has(name))
      .map((podSet) => ({ ...podSet, count: byGroup.get(podSet.name)?.length ?? 0 }));
    // The pods exist before they are booked, so a dry run would tell nothing that the gpu service does not see in them.
    return this.addingRuntimeClass(owner, partlyManaged(owner, podSets, claimGroupsOf(later), claim));
  }

  private addingRuntimeClass(owner: KubeObject, booking: Booking): Booking {
    return { ...booking, prepare: (group, template) => booking.prepare(group, this.withRuntimeClass(owner, template)) };
  }

  /** The queue that books these pod sets, if any does. */
  private async queueOf(
    owner: KubeObject,
    podSets: readonly PodSet[],
    { live }: { live: boolean },
  ): Promise<GpuQueue | undefined> {
    const { namespace = "" } = owner.metadata;
    const templates = podSets.map(({ template }) => template);
    if (!templates.some(asksForGpus)) return undefined;
    const queue =
      queueFor(namespace, this.queues.cache.listValid()) ??
      (live ? queueFor(namespace, await this.liveQueues()) : undefined);
    if (!queue || queue.spec.otherQueues === "Never") return queue;
    return (await this.otherQueues.takes(owner, templates)) ? undefined : queue;
  }

  /** A queue applied together with a workload may not have reached the cache yet. */
  private async liveQueues(): Promise<GpuQueue[]> {
    return (await this.queues.client.list().catch(ignore(isNotFound)))?.items ?? [];
  }
}

/** Whether a pod may use accelerators. Any resource claim might be for some. */
export function asksForGpus(template: PodLike): boolean {
  const { resourceClaims } = template.spec;
  return asksForAccelerators(template) || (Array.isArray(resourceClaims) && resourceClaims.length > 0);
}
