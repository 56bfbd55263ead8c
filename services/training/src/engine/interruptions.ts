import type { Controller, Factory } from "@remuda/core/controller";
import { changed } from "@remuda/core/controller";
import { ignore, inParallel, isNotFound } from "@remuda/core/kube";
import {
  controllerOf,
  Event,
  type FirstFailure,
  isDeleting,
  isKind,
  isTrue,
  type Job,
  type KubeObject,
  Pod,
} from "@remuda/core/resources";
import {
  type Disruption,
  Disruptions,
  earliest,
  isPodFinished,
  nodeHealth,
  stoppedFromOutside,
} from "@remuda/core/workload";
import { JOB_NAME } from "../template/names.ts";
import type { Layout } from "../template/outline.ts";
import { restartsInPlace } from "./in-place.ts";
import { type GroupProgress, isComplete, isFailed, type Progress } from "./progress.ts";
import { keepsProgress, type Run } from "./run.ts";

/** Something other than the program has ended an attempt. */
export interface Interruption extends Disruption {
  /** A Job that counts a stopped pod as a success. */
  falselySucceeded?: Job | undefined;
}

function isFailing(job: Job): boolean {
  return isFailed(job) || isTrue(job.status?.conditions, "FailureTarget");
}

/** A `podFailurePolicy` that names disruptions is the user's own answer to them. */
function handlesDisruptions({ group }: GroupProgress): boolean {
  return JSON.stringify(group.job.spec.podFailurePolicy ?? null).includes('"DisruptionTarget"');
}

/** A failure that the logs put down to a card. */
export function cardFailure({ jobs }: Progress, failure: FirstFailure | undefined): Interruption | undefined {
  return failure?.cause === "Hardware" && jobs.some(isFailed)
    ? { cause: "Hardware", message: failure.message }
    : undefined;
}

/** Finds the drains, preemptions and lost nodes among the pods of TrainJobs or JobSets. */
export class Interruptions<T extends KubeObject> {
  private readonly disruptions: Disruptions;
  /** The Jobs whose count of successes has been found true. */
  private readonly confirmed = new WeakSet<Job>();

  constructor(
    private readonly factory: Factory,
    private readonly runs: Controller<T>,
  ) {
    const { pod: pods, node: nodes } = factory.core;
    this.disruptions = new Disruptions(pods.cache);
    const index = `${runs.kind.plural} by node`;
    pods.cache.addIndexer(index, ({ metadata, spec }) => (metadata.labels?.[JOB_NAME] ? [spec.nodeName] : []));
    runs.watches(
      nodes,
      (node) =>
        pods.cache
          .getByIndex(index, node.metadata.name)
          .map(({ metadata }) => ({ namespace: metadata.namespace, name: metadata.labels?.[JOB_NAME] ?? "" }))
          .filter((ref) => runs.cache.get(ref)),
      changed((node) => nodeHealth(node).is),
    );
  }

  async of(run: Run, layout: Layout | undefined, progress: Progress): Promise<Interruption | undefined> {
    if (!layout || run.spec.suspend) return undefined;
    for (const group of progress.groups) {
      const recorded = run.status?.jobsStatus?.find(({ name }) => name === group.group.name);
      if ((recorded?.succeeded ?? 0) >= group.group.replicas) continue;
      for (const job of group.jobs) {
        const pods = progress.pods.filter((pod) => controllerOf(pod)?.uid === job.metadata.uid);
        const stopped = await this.falseSuccess(job, pods);
        if (stopped) return { ...stopped, falselySucceeded: job };

        // A JobSet's Jobs may be independent, and can often just replace a pod. It is restarted only in place of a failure.
        const isLeftToJob =
          handlesDisruptions(group) || ((keepsProgress(run) || restartsInPlace(layout)) && !isFailing(job));
        const found = isLeftToJob ? undefined : (this.disruptions.of(job) ?? (await this.lostNode(pods, progress)));
        if (found) return found;
      }
    }
    return undefined;
  }

  /** Deletes, once their grace period is over, the old pods whose end no kubelet will confirm. */
  async clearLostNodes(run: Run, { leftovers }: Progress, now: Date): Promise<void> {
    if (!run.status?.lifecycle?.interruptions) return;
    const { node: nodes, pod: pods } = this.factory.core;
    const stranded = leftovers
      .filter(
        (each): each is Pod =>
          isKind(Pod, each) && isDeleting(each) && Boolean(each.metadata.deletionGracePeriodSeconds),
      )
      .filter(({ spec }) => nodeHealth(nodes.cache.get({ name: spec.nodeName ?? "" })).is !== "ready");
    const endOfGrace = ({ metadata }: Pod): number => Date.parse(metadata.deletionTimestamp ?? "");
    this.runs.enqueueAt(run.metadata, earliest(...stranded.map(endOfGrace).filter((time) => time > now.getTime())));
    await inParallel(
      stranded.filter((pod) => endOfGrace(pod) <= now.getTime()),
      8,
      async ({ metadata, spec }) => {
        if (nodeHealth(await nodes.client.get({ name: spec.nodeName ?? "" })).is !== "ready")
          await pods.client.delete(metadata, { gracePeriodSeconds: 0 });
      },
    );
  }

  /** A node that is only unreachable may come back, so that counts once a peer has failed, or Kubernetes has given it up. */
  private async lostNode(pods: readonly Pod[], progress: Progress): Promise<Disruption | undefined> {
    const { node: nodes } = this.factory.core;
    const hasFailure = (): boolean =>
      progress.jobs.some(isFailing) || progress.pods.some((pod) => pod.status?.phase === "Failed");
    const isLost = (name: string): boolean => {
      const { is } = nodeHealth(nodes.cache.get({ name }));
      return is !== "ready" && (is !== "unreachable" || hasFailure());
    };
    const pod = pods.find((each) => each.spec.nodeName && !isPodFinished(each) && isLost(each.spec.nodeName));
    const name = pod?.spec.nodeName;
    if (!name) return undefined;
    // The cache may lack a new node, and this read corrects it.
    await nodes.client.get({ name });
    return isLost(name)
      ? { cause: "NodeLost", message: `pod ${pod.metadata.name} lost its node ${name}`, pod }
      : undefined;
  }

  /** A program that catches SIGTERM and exits with 0 has not finished, although its Job counts it so. */
  private async falseSuccess(job: Job, pods: readonly Pod[]): Promise<Disruption | undefined> {
    const { succeeded = 0, conditions = [] } = job.status ?? {};
    const stayed = pods.filter((pod) => pod.status?.phase === "Succeeded" && !isDeleting(pod));
    const stopsOwnPods = isFailing(job) || conditions.some(({ reason }) => reason === "SuccessPolicy");
    if (succeeded <= stayed.length || stopsOwnPods || this.confirmed.has(job)) return undefined;

    const found = this.disruptions.stoppedWithSuccess(job) ?? (await this.killedUnseen(job));
    if (!found) this.confirmed.add(job);
    return found;
  }

  /** While this service was down, or its cache behind. A kubelet records an Event only if it stops a container that runs. */
  private async killedUnseen(job: Job): Promise<Disruption | undefined> {
    const { kube, core } = this.factory;
    const { namespace, name, uid, creationTimestamp } = job.metadata;
    const labelSelector = `batch.kubernetes.io/controller-uid=${uid}`;
    const { items: pods } = await core.pod.client.list({ namespace, labelSelector });
    for (const pod of pods) core.pod.replica.present(pod);
    const seen = this.disruptions.stoppedWithSuccess(job);
    const succeeded = pods.filter((pod) => pod.status?.phase === "Succeeded" && !isDeleting(pod));
    if (seen || (job.status?.succeeded ?? 0) <= succeeded.length) return seen;

    const events = kube.client(Event);
    const list = async (fieldSelector: string): Promise<Event[]> =>
      (await events.list({ namespace, fieldSelector }).catch(ignore(isNotFound)))?.items ?? [];
    const present = new Set(pods.filter((pod) => !isDeleting(pod)).map(({ metadata }) => metadata.name));
    const ownPod = new RegExp(
      `^${name.slice(0, 50).replaceAll(".", "\\.")}${name.length > 50 ? ".*" : "(-\\d+)?"}-[a-z0-9]{5}$`,
    );
    const killed = (await list("reason=Killing,involvedObject.kind=Pod")).find(
      ({ involvedObject: { name: pod = "", fieldPath = "" }, metadata }) =>
        ownPod.test(pod) &&
        !present.has(pod) &&
        fieldPath.startsWith("spec.containers") &&
        metadata.creationTimestamp > creationTimestamp,
    );
    // A pod that was stopped and counted as failed has been replaced.
    return killed && !job.status?.failed ? stoppedFromOutside(killed.involvedObject.name ?? "") : undefined;
  }
}

/** The progress without a success that was none. */
export function withoutFalseSuccess(progress: Progress, { falselySucceeded: job }: Interruption): Progress {
  if (!job || !isComplete(job)) return progress;
  const groups = progress.groups.map((each) =>
    each.jobs.includes(job)
      ? { ...each, complete: false, counts: { ...each.counts, succeeded: each.counts.succeeded - 1 } }
      : each,
  );
  return { ...progress, groups };
}
