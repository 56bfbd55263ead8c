import type { Factory } from "@remuda/core/controller";
import { changed } from "@remuda/core/controller";
import { controllerOf, GpuClaim, PodDisruptionBudget, sameJson } from "@remuda/core/resources";
import { tokens } from "@remuda/core/service";
import { ifAny } from "@remuda/core/workload";
import { inject, injectable } from "tsyringe";
import type { DraObjects } from "../devices/dra/requests.ts";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { phaseOf } from "../ledger/claim-status.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import type { NodeInfo } from "../ledger/node-info.ts";
import { Backlog } from "../scheduler/backlog.ts";
import { DeviceCatalog, hasOtherDevices } from "../scheduler/device-needs.ts";
import type { Snapshot } from "../scheduler/snapshot.ts";
import type { Storage } from "../scheduler/volumes.ts";
import { wantsMore } from "../scheduler/workload-info.ts";
import { type Settings, settingsToken } from "../settings.ts";

/** Makes the scheduler's snapshots from the caches, and tells when the next would differ. */
@injectable()
export class Snapshots {
  private version = 0;
  private storage: Storage | undefined;
  private devices: { catalog: DeviceCatalog; epoch: number | undefined } | undefined;
  readonly dra: DraObjects;
  readonly backlog = new Backlog();
  private readonly listeners: ((isUrgent: boolean) => void)[] = [];

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(ClaimCache) private readonly claims: ClaimCache,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(settingsToken) private readonly settings: Pick<Settings, "GPU_TOPOLOGY_LEVELS">,
  ) {
    const { core, gpu, scheduling, storage } = factory;
    nodeCache.onNodeChanged((_, mayFree) => this.notify(mayFree));
    scheduling.priorityClass.cache.listen(() => this.notify());
    core.namespace.cache.listen(() => this.notify());
    // A budget only ranks victims, so a change to one calls for no cycle.
    factory.for(PodDisruptionBudget);

    for (const { cache } of [core.persistentVolumeClaim, core.persistentVolume, storage.storageClass]) {
      cache.listen(() => {
        this.storage = undefined;
        this.notify();
      });
    }
    this.dra = {
      template: (ref) => gpu.resourceClaimTemplate.cache.get(ref)?.spec.spec,
      claim: (ref) => gpu.resourceClaim.cache.get(ref)?.spec,
      deviceClass: (name) => gpu.deviceClass.cache.get({ name }),
    };
    const forgetDevices = (): void => {
      this.devices = undefined;
      this.notify();
    };
    gpu.resourceClaimTemplate.cache.listen(forgetDevices);
    gpu.deviceClass.cache.listen(forgetDevices);
    gpu.resourceClaim.cache.listen((before, after) => {
      // A claim's spec never changes, and one that was made for a pod is known by its template.
      const claim = after ?? before;
      if (claim && !(before && after) && controllerOf(claim)?.kind !== "Pod") forgetDevices();
    });
    gpu.gpuQueue.cache.listen((before, after) => {
      if (!sameJson(before?.spec, after?.spec)) this.notify();
    });
    const matters = changed(({ spec, status }: GpuClaim) => [
      spec,
      phaseOf(status),
      status?.voided,
      status?.observed,
      status?.started,
      status?.members?.length,
    ]);
    claims.cache.listen((before, after) => {
      this.backlog.update(before, after);
      if (before && after && !matters(before, after)) return;
      const asks = after !== undefined && wantsMore(after) && !this.backlog.isLeftOut(after);
      const askedBefore = before !== undefined && wantsMore(before) && !after;
      this.notify(asks || askedBefore || claims.hasLostMembers(before, after));
    });
  }

  /** A change is urgent if it frees something or asks for something. The others seldom let anyone in. */
  onChange(listener: (isUrgent: boolean) => void): void {
    this.listeners.push(listener);
  }

  /** With every claim, unless some are given. */
  take(claims: Pick<Snapshot, "claims" | "behind"> = { claims: this.claims.cache.list() }): Snapshot {
    const { core, gpu, policy, scheduling, storage } = this.factory;
    this.storage ??= {
      claim: (ref) => core.persistentVolumeClaim.cache.get(ref),
      volume: (name) => core.persistentVolume.cache.get({ name }),
      classes: storage.storageClass.cache.list(),
    };
    const nodes = this.nodeCache.nodes();
    return {
      nodes,
      devices: this.catalogFor(nodes),
      levels: ifAny(this.settings.GPU_TOPOLOGY_LEVELS),
      ...claims,
      queues: gpu.gpuQueue.cache.listValid(),
      classes: scheduling.priorityClass.cache.list(),
      storage: this.storage,
      namespaceLabels: (name) => core.namespace.cache.get({ name })?.metadata.labels,
      budgetsIn: (namespace) => policy.podDisruptionBudget.cache.list({ namespace }),
      epoch: this.nodeCache.epoch,
      version: this.version,
      now: Date.now(),
    };
  }

  /** A new catalog has every claim read again, so one is made for changed nodes only where they bear on it. */
  private catalogFor(nodes: readonly NodeInfo[]): DeviceCatalog {
    const epoch = nodes.some(hasOtherDevices) ? this.nodeCache.epoch : undefined;
    if (!this.devices || this.devices.epoch !== epoch)
      this.devices = { catalog: new DeviceCatalog(epoch === undefined ? [] : nodes, this.dra), epoch };
    return this.devices.catalog;
  }

  private notify(isUrgent = true): void {
    this.version++;
    for (const listener of this.listeners) listener(isUrgent);
  }
}
