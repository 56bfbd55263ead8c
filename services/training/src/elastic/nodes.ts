import { type Controller, changed } from "@remuda/core/controller";
import { inParallel } from "@remuda/core/kube";
import { AITrainingJob, controllerOf, isKind, Node, Pod, type Ref } from "@remuda/core/resources";
import { inject, injectable, injectController } from "@remuda/core/service";
import { earliest, isPodFinished, type NodeHealth, nodeHealth } from "@remuda/core/workload";
import { type ElasticSettings, elasticSettingsToken } from "../settings.ts";
import { ROLE_LABEL } from "./names.ts";
import type { Ending } from "./record.ts";
import { failsAt, restartsOnNodeFailure } from "./replicas.ts";
import type { Role } from "./spec.ts";

const BY_NODE = "aitrainingjob/node";
const AT_ONCE = 8;

/** The health of the nodes that AITrainingJobs run on. */
@injectable()
export class Nodes {
  constructor(
    @injectController(AITrainingJob) private readonly jobs: Controller<AITrainingJob>,
    @injectController(Node) private readonly nodes: Controller<Node>,
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @inject(elasticSettingsToken) private readonly settings: ElasticSettings,
  ) {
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
    return nodeName ? failsAt(this.healthOf(nodeName), this.settings) : Infinity;
  }

  private onFailedNodes(pods: readonly Pod[], now: Date): Pod[] {
    return pods.filter((pod) => !isPodFinished(pod) && this.failsAt(pod) <= now.getTime());
  }

  /** Reads live each node that the cache takes as failed, which corrects the cache. An error fails only the reconcile. */
  async confirm(pods: readonly Pod[], now: Date): Promise<void> {
    const names = new Set(this.onFailedNodes(pods, now).flatMap(({ spec }) => spec.nodeName ?? []));
    await inParallel(names, AT_ONCE, (name) => this.nodes.client.get({ name }));
  }

  /** The pods on failed nodes, whose end no kubelet will confirm. The job is requeued for when the next node would fail. */
  private async stranded(job: AITrainingJob, pods: readonly Pod[], now: Date): Promise<Pod[]> {
    await this.confirm(pods, now);
    const later = pods.map((pod) => this.failsAt(pod)).filter((time) => time > now.getTime());
    this.jobs.enqueueAt(job.metadata, earliest(...later));
    return this.onFailedNodes(pods, now).filter(({ metadata }) => metadata.deletionGracePeriodSeconds !== 0);
  }

  /**
   * Clears failed nodes of the pods that a restart replaces. Such a pod may still run, so its name is freed only where
   * a restart policy asks for that. Any other would hold the restart up for ever, so the job gets the ending that it
   * would have had without the restart.
   */
  async evacuate(
    job: AITrainingJob,
    roles: readonly Role[],
    outdated: readonly Pod[],
    now: Date,
  ): Promise<Ending | undefined> {
    const willing = roles.filter(restartsOnNodeFailure).map(({ id }) => id);
    const mayForce = ({ metadata }: Pod): boolean =>
      job.status?.restart?.reason === "NodeFailed" || willing.includes(metadata.labels?.[ROLE_LABEL] ?? "");
    await this.forceDelete(job, outdated.filter(mayForce), now);
    const others = outdated.filter((pod) => !mayForce(pod));
    const [stuck] = await this.stranded(job, others, now);
    if (!stuck) return undefined;
    const message = `pod ${stuck.metadata.name} cannot be stopped, as its node ${stuck.spec.nodeName} has failed`;
    return { phase: "NodeFail", reason: "NodeFailed", message };
  }

  /** Deletes the stranded pods with no grace period. */
  async forceDelete(job: AITrainingJob, pods: readonly Pod[], now: Date): Promise<void> {
    const stranded = await this.stranded(job, pods, now);
    await inParallel(stranded, AT_ONCE, ({ metadata }) => this.pods.client.delete(metadata, { gracePeriodSeconds: 0 }));
  }
}

function jobOf(pod: Pod): Ref | undefined {
  const owner = controllerOf(pod);
  return owner && isKind(AITrainingJob, owner) ? { namespace: pod.metadata.namespace, name: owner.name } : undefined;
}
