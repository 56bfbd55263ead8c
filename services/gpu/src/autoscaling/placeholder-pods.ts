import type { Controller } from "@remuda/core/controller";
import { ignore, inParallel, isAlreadyExists } from "@remuda/core/kube";
import { isDeleting, type Manifest, type Pod } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import type { NodeCache } from "../ledger/node-cache.ts";
import { isPlaceholder, PLACEHOLDER } from "../ledger/pods.ts";
import type { WorkloadInfo } from "../scheduler/workload-info.ts";
import { type Asker, type Progress, type Provisioner, requestMetadata } from "./provisioner.ts";
import { POD_SHIELDS } from "./shields.ts";
import { POD_SET, standInSpec } from "./stand-in-pod.ts";

const BY_CLAIM = "placeholder of";

/** Asks an autoscaler that reacts only to unschedulable pods, as Karpenter does, with pods that do nothing. */
export class PlaceholderPods implements Provisioner {
  constructor(
    private readonly pods: Controller<Pod>,
    private readonly nodeCache: NodeCache,
    private readonly image: string,
  ) {
    pods.cache.addIndexer(BY_CLAIM, ({ metadata }) => [metadata.labels?.[PLACEHOLDER]]);
  }

  async ask(workload: WorkloadInfo): Promise<Progress> {
    const missing = new Map(this.manifestsFor(workload).map((pod) => [pod.metadata.name, pod]));
    const existing = this.pods.cache.getByIndex(BY_CLAIM, workload.uid);
    const isOwn = ({ metadata }: Pod): boolean =>
      metadata.namespace === workload.claim.metadata.namespace && missing.delete(metadata.name);
    const kept = new Set(existing.filter((pod) => isOwn(pod) && !isPodFinished(pod) && !this.isInTheWay(pod)));

    await this.delete(existing.filter((pod) => !kept.has(pod)));
    await inParallel([...missing.values()], 16, (pod) => this.pods.client.create(pod).catch(ignore(isAlreadyExists)));
    return { since: Math.min(Date.now(), ...[...kept].map(({ metadata }) => Date.parse(metadata.creationTimestamp))) };
  }

  withdraw({ uid }: Asker): Promise<void> {
    return this.delete(this.pods.cache.getByIndex(BY_CLAIM, uid));
  }

  async askers(): Promise<Asker[]> {
    return this.pods.cache.list().filter(isPlaceholder).map(askerOf);
  }

  private manifestsFor(workload: WorkloadInfo): Manifest[] {
    const common = requestMetadata(workload);
    return workload.needs.flatMap((podSet, index) => {
      const labels = { ...common.labels, [POD_SET]: String(index) };
      const spec = standInSpec(podSet, labels, this.image);
      return Array.from({ length: podSet.count }, (_, i) => ({
        metadata: { ...common, name: `${common.name}-${index}-${i}`, labels, annotations: POD_SHIELDS },
        spec,
      }));
    });
  }

  /** Whether a booked pod is waiting for its node, as when a guarantee has been given this one's room. */
  private isInTheWay({ spec }: Pod): boolean {
    const booked = this.nodeCache.node(spec.nodeName ?? "")?.booked ?? [];
    return booked.some(({ pod }) => pod?.status?.conditions?.some(({ reason }) => reason === "Unschedulable"));
  }

  private async delete(pods: readonly Pod[]): Promise<void> {
    const present = pods.filter((pod) => !isDeleting(pod));
    await inParallel(present, 16, ({ metadata }) => this.pods.client.delete(metadata));
  }
}

export function askerOf({ metadata }: Pod): Asker {
  return { namespace: metadata.namespace ?? "", uid: metadata.labels?.[PLACEHOLDER] ?? "" };
}
