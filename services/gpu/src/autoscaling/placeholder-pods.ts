import type { Controller } from "@remuda/core/controller";
import { ignore, inParallel, isAlreadyExists, isNotFound } from "@remuda/core/kube";
import { controllerOf, GpuClaim, isDeleting, type Manifest, type Pod, timestamp } from "@remuda/core/resources";
import type { WorkloadInfo } from "../scheduler/workload-info.ts";
import { type Asker, askerOf, PLACEHOLDER, type Progress, type Provisioner, requestMetadata } from "./provisioner.ts";
import { POD_SET, standInSpec } from "./stand-in-pod.ts";

const BY_CLAIM = "placeholder of";
/** No scheduler has this name. One that bound a placeholder would give it cards that the queue has booked for another. */
const NO_SCHEDULER = "remuda-placeholder";

export function isPlaceholder(pod: Pod): boolean {
  return pod.metadata.labels?.[PLACEHOLDER] !== undefined && controllerOf(pod)?.kind === GpuClaim.kind;
}

/**
 * Asks an autoscaler that reacts only to unschedulable pods, as Karpenter does. The pods are marked as such and are
 * never bound. The autoscaler adds nodes until they would all fit, and keeps those nodes for as long as they wait.
 */
export class PlaceholderPods implements Provisioner {
  constructor(
    private readonly pods: Controller<Pod>,
    private readonly image: string,
  ) {
    pods.cache.addIndexer(BY_CLAIM, (pod) => (isPlaceholder(pod) ? [askerOf(pod).uid] : []));
  }

  async ask(workload: WorkloadInfo): Promise<Progress> {
    const missing = new Map(this.manifestsFor(workload).map((pod) => [pod.metadata.name, pod]));
    const existing = (): Pod[] => this.pods.cache.getByIndex(BY_CLAIM, workload.uid).filter((pod) => !isDeleting(pod));
    await this.delete(existing().filter(({ metadata }) => !missing.delete(metadata.name)));
    await inParallel([...missing.values()], 16, (pod) => this.pods.client.create(pod).catch(ignore(isAlreadyExists)));

    // They are marked only once all exist, so that a gang that cannot have them all brings up no node.
    const unmarked = existing().filter(({ status }) => !status?.conditions?.length);
    await inParallel(unmarked, 16, (pod) => this.markUnschedulable(pod));
    return { since: Math.min(Date.now(), ...existing().map(({ metadata }) => Date.parse(metadata.creationTimestamp))) };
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
      const spec = { ...standInSpec(podSet, labels, this.image), schedulerName: NO_SCHEDULER };
      return Array.from({ length: podSet.count }, (_, i) => ({
        metadata: { ...common, name: `${common.name}-${index}-${i}`, labels },
        spec,
      }));
    });
  }

  private async markUnschedulable({ metadata }: Pod): Promise<void> {
    const condition = {
      type: "PodScheduled",
      status: "False",
      reason: "Unschedulable",
      message: "it stands in for a pod of a gang that waits for nodes, and will never run",
      lastTransitionTime: timestamp(new Date()),
    };
    const patch = { status: { conditions: [condition] } };
    await this.pods.client.patch(metadata, patch, { subresource: "status" }).catch(ignore(isNotFound));
  }

  private async delete(pods: readonly Pod[]): Promise<void> {
    await inParallel(pods, 16, ({ metadata }) => this.pods.client.delete(metadata));
  }
}
