import { type Controller, changed, type Factory } from "@remuda/core/controller";
import { inParallel } from "@remuda/core/kube";
import { AITrainingJob, controllerOf, isKind, type Node, type Pod, type Ref } from "@remuda/core/resources";
import { isPodFinished, type NodeHealth, nodeHealth } from "@remuda/core/workload";
import { failsAt } from "./members.ts";
import type { ElasticSettings } from "./settings.ts";
import { wakeAt } from "./wake.ts";

const BY_NODE = "aitrainingjob/node";
const AT_ONCE = 8;

/** The health of the nodes that AITrainingJobs run on. */
export class Nodes {
  private readonly jobs: Controller<AITrainingJob>;
  private readonly nodes: Controller<Node>;
  private readonly pods: Controller<Pod>;

  constructor(
    factory: Factory,
    private readonly settings: ElasticSettings,
  ) {
    this.jobs = factory.elastic.aiTrainingJob;
    this.nodes = factory.core.node;
    this.pods = factory.core.pod;
    this.pods.cache.addIndexer(BY_NODE, (pod) => (jobOf(pod) ? [pod.spec.nodeName] : []));
    this.jobs.watches(
      this.nodes,
      ({ metadata }) => this.pods.cache.getByIndex(BY_NODE, metadata.name).flatMap((pod) => jobOf(pod) ?? []),
      changed((node) => JSON.stringify(nodeHealth(node))),
    );
  }

  readonly healthOf = (name: string): NodeHealth => nodeHealth(this.nodes.cache.get({ name }));

  /** When the pod's node counts as failed, in milliseconds since 1970. */
  private failsAt({ spec: { nodeName } }: Pod): number {
    return nodeName ? failsAt(this.healthOf(nodeName), this.settings) : Number.POSITIVE_INFINITY;
  }

  /** Reads live each node that the cache takes as failed, which corrects the cache. An error fails the turn and no node. */
  async confirm(pods: readonly Pod[], now: Date): Promise<void> {
    const doomed = pods.filter((pod) => !isPodFinished(pod) && this.failsAt(pod) <= now.getTime());
    const names = new Set(doomed.flatMap(({ spec }) => spec.nodeName ?? []));
    await inParallel(names, AT_ONCE, (name) => this.nodes.client.get({ name }));
  }

  /** Those of the pods whose nodes have failed, so that no kubelet will confirm their end. The job wakes when more may. */
  async stranded(job: AITrainingJob, pods: readonly Pod[], now: Date): Promise<Pod[]> {
    await this.confirm(pods, now);
    for (const pod of pods) wakeAt(this.jobs, job, this.failsAt(pod), now);
    return pods.filter(
      (pod) =>
        !isPodFinished(pod) && this.failsAt(pod) <= now.getTime() && pod.metadata.deletionGracePeriodSeconds !== 0,
    );
  }

  /** Deletes the stranded pods with no grace period. */
  async forceOff(job: AITrainingJob, pods: readonly Pod[], now: Date): Promise<void> {
    const stranded = await this.stranded(job, pods, now);
    await inParallel(stranded, AT_ONCE, ({ metadata }) => this.pods.client.delete(metadata, { gracePeriodSeconds: 0 }));
  }
}

function jobOf(pod: Pod): Ref | undefined {
  const owner = controllerOf(pod);
  return owner && isKind(AITrainingJob, owner) ? { namespace: pod.metadata.namespace, name: owner.name } : undefined;
}
