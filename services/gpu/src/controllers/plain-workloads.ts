import { changed, type Factory, WorkQueue } from "@remuda/core/controller";
import { ignore, isAlreadyExists, isNotFound, isTransient, type Log, untilAborted } from "@remuda/core/kube";
import type { Kind, KubeObject, Pod, Ref } from "@remuda/core/resources";
import {
  bareKind,
  controllerOf,
  GANG,
  type GpuClaim,
  InvalidSpec,
  Job,
  orInvalid,
  sameJson,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { FailureRecorder, podProblem, termsPatch } from "@remuda/core/workload";
import { z } from "zod";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { phaseOf } from "../ledger/claim-status.ts";
import { gangKey, gangOfPod, isExemptPod, isPlainPod, stagesOf } from "../ledger/pods.ts";
import { claimSpecOf } from "../plain/claim-spec.ts";
import { jobOf, podGroupOf, sharedGangOf, statedGroupSize } from "../plain/family.ts";
import { failurePatch, SUSPENDED_BY_QUEUE, suspensionPatch } from "../plain/job.ts";
import {
  type GroupSize,
  jobWorkload,
  type PlainWorkload,
  podGroupWorkload,
  singlePodWorkload,
} from "../plain/workload.ts";
import { PODS_MISSING } from "../scheduler/reasons.ts";

const BY_PLAIN_GANG = "plain gang";
const BY_UID = "uid";
/** PodGroups are not watched, so one that is missing is looked for this often. */
const POD_GROUP_POLL_MS = 2000;

const PodGroup: Kind = bareKind("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", "none");
const sizedPodGroup = z.object({ spec: z.object({ minMember: z.number().default(1) }).prefault({}) });

/** The gang that the webhook gave a pod, and the one that its fellows were given. They differ only after an edit. */
function plainGangsOf(pod: Pod): (string | undefined)[] {
  const shared = gangKey(pod.metadata.namespace, sharedGangOf(pod.metadata));
  return isPlainPod(pod) && gangOfPod(pod) !== shared ? [gangOfPod(pod), shared] : [shared];
}

function isPlainClaim(claim: GpuClaim): boolean {
  return claim.spec.workload !== undefined || controllerOf(claim)?.kind === "Pod";
}

function oldestFirst({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return a.creationTimestamp + a.name < b.creationTimestamp + b.name ? -1 : 1;
}

/** Keeps one claim for each gang of pods that the webhook has gated: a Job's, a pod group's, or a single pod. */
@injectable()
export class PlainWorkloads {
  /** By gang key. */
  private readonly queue = new WorkQueue({
    work: (key) => this.reconcile(key),
    onError: (gang, err) => this.log[isTransient(err) ? "debug" : "warn"]({ gang, err }, "could not queue plain pods"),
  });

  private readonly failures: FailureRecorder;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(ClaimCache) private readonly claims: ClaimCache,
  ) {
    this.failures = new FailureRecorder(factory);
  }

  register(): void {
    const { core, gpu } = this.factory;
    const jobs = this.factory.for(Job);
    core.pod.cache.addIndexer(BY_PLAIN_GANG, plainGangsOf);
    jobs.cache.addIndexer(BY_UID, ({ metadata }) => [gangKey(metadata.namespace, metadata.uid)]);

    const matters = changed((pod: Pod) => [
      pod.spec,
      pod.metadata.labels,
      pod.metadata.annotations,
      ...stagesOf(pod),
      podProblem(pod),
    ]);
    core.pod.cache.listen((before, after) => {
      if (before && after && !matters(before, after)) return;
      for (const pod of [before, after]) if (pod) this.podChanged(pod);
    });
    gpu.gpuClaim.cache.listen((before, after) => {
      const claim = after ?? before;
      if (!claim || !isPlainClaim(claim)) return;
      this.add(gangKey(claim.metadata.namespace, claim.spec.gang));
      if (after && before?.status?.lifecycle?.message !== after.status?.lifecycle?.message) this.reportWait(after);
    });
    jobs.cache.listen((_, job) => job && this.jobChanged(job));
    this.factory.whileActive("queueing plain pods", async (signal) => {
      for (const pod of core.pod.cache.list()) this.podChanged(pod);
      for (const job of jobs.cache.list()) this.jobChanged(job);
      for (const { metadata, spec } of gpu.gpuClaim.cache.list().filter(isPlainClaim))
        this.add(gangKey(metadata.namespace, spec.gang));
      await untilAborted(signal);
    });
  }

  private add(key: string | undefined): void {
    if (key && this.factory.active) this.queue.add(key);
  }

  private podChanged(pod: Pod): void {
    for (const key of plainGangsOf(pod)) if (isPlainPod(pod) || this.claimOf(key)) this.add(key);
  }

  private jobChanged(job: Job): void {
    const { metadata } = job;
    const key = gangKey(metadata.namespace, metadata.uid);
    if (this.claimOf(key) || metadata.annotations?.[SUSPENDED_BY_QUEUE]) this.add(key);
    const [pod] = this.factory.core.pod.cache.ownedBy(job);
    if (pod && podGroupOf(pod.metadata)) this.podChanged(pod);
  }

  private claimOf(key: string | undefined): GpuClaim | undefined {
    return this.claims.ofGang(key).find((claim) => isPlainClaim(claim) && !this.claims.isTombstone(claim));
  }

  private async reconcile(key: string): Promise<void> {
    if (!this.factory.active) return;
    const gang = key.slice(key.indexOf("/") + 1);
    const pods = this.factory.core.pod.cache.getByIndex(BY_PLAIN_GANG, key).sort(oldestFirst);
    const own = pods.filter((pod) => isPlainPod(pod) && pod.metadata.labels?.[GANG] === gang);
    const job = await this.jobOf(key, own);
    const workload = job ? jobWorkload(job, pods) : await this.workloadOf(key, gang, own);

    const claim = this.claimOf(key);
    if (job && claim) await this.recordFailure(job, claim, pods);
    await this.store(claim, workload, workload && claimSpecOf({ gang, workload, pods, claim }));

    for (const each of job ? [job] : this.jobsOf(own)) {
      const patch = failurePatch(each, claim) ?? (job && suspensionPatch(job, this.claimOf(key)));
      if (patch) await this.factory.for(Job).client.patchIfUnchanged(each.metadata, patch).catch(ignore(isNotFound));
    }
  }

  /** Each admission of a Job is an attempt. */
  private async recordFailure(job: Job, { status }: GpuClaim, pods: readonly Pod[]): Promise<void> {
    const { lifecycle, members = [], eviction } = status ?? {};
    const booked = new Set(members.map(({ pod }) => pod?.uid));
    const attempt = (eviction?.count ?? 0) + Number(phaseOf(status) === "Admitted");
    const own = pods.filter(({ metadata }) => booked.has(metadata.uid));
    if (lifecycle && attempt > 0)
      await this.failures.record({ workload: job, lifecycle: { ...lifecycle, attempt }, pods: own }, new Date());
  }

  /** The Jobs that make the pods of a pod group. */
  private jobsOf(pods: readonly Pod[]): Job[] {
    const keys = new Set(pods.map(({ metadata }) => gangKey(metadata.namespace, jobOf(metadata)?.uid) ?? ""));
    return [...keys].flatMap((key) => this.factory.for(Job).cache.getByIndex(BY_UID, key));
  }

  /** A Job's first pod may reach the cache before the Job does. */
  private async jobOf(key: string, pods: readonly Pod[]): Promise<Job | undefined> {
    const { cache, client } = this.factory.for(Job);
    const [cached] = cache.getByIndex(BY_UID, key);
    const pod = pods.find(({ metadata }) => gangKey(metadata.namespace, jobOf(metadata)?.uid) === key);
    const owner = pod && jobOf(pod.metadata);
    if (cached || !owner) return cached;
    const live = await client.get({ namespace: pod.metadata.namespace, name: owner.name });
    return live?.metadata.uid === owner.uid ? live : undefined;
  }

  /** The pods that a deleted Job has left behind count as a pod group of as many as there are. */
  private async workloadOf(key: string, gang: string, pods: readonly Pod[]): Promise<PlainWorkload | undefined> {
    const newest = pods.at(-1);
    if (!newest) return undefined;
    const { namespace, labels } = newest.metadata;
    const group = isExemptPod(newest) ? undefined : podGroupOf(newest.metadata);
    if (group)
      return podGroupWorkload(
        group,
        gang,
        this.jobsOf(pods)[0] ?? newest,
        await this.sizeOfGroup(key, { namespace, name: group }, newest),
      );
    const formerJob = labels?.["batch.kubernetes.io/job-name"];
    if (formerJob && labels["batch.kubernetes.io/controller-uid"] === gang)
      return podGroupWorkload(formerJob, gang, newest, { size: 1 });
    return singlePodWorkload(newest);
  }

  /** A group whose PodGroup does not exist yet waits for it, unless the cluster has no such kind. */
  private async sizeOfGroup(key: string, ref: Ref, { metadata }: Pod): Promise<GroupSize> {
    const stated = orInvalid(() => statedGroupSize(metadata));
    if (stated instanceof InvalidSpec) return { size: 1, problem: { reason: "InvalidSpec", message: stated.message } };
    if (stated || phaseOf(this.claimOf(key)?.status) === "Admitted") return { size: stated ?? 1 };

    const { kube } = this.factory;
    const read = (path: string): Promise<unknown> =>
      kube.transport.json({ method: "GET", path }).catch(ignore(isNotFound));
    const podGroup = await read(kube.client(PodGroup).path(ref));
    if (podGroup) return { size: sizedPodGroup.parse(podGroup).spec.minMember };
    if (!(await read("/apis/scheduling.x-k8s.io"))) return { size: 1 };
    this.queue.addAfter(key, POD_GROUP_POLL_MS);
    return { size: 1, problem: { reason: "PodGroupNotFound", message: `PodGroup ${ref.name} does not exist` } };
  }

  private async store(
    claim: GpuClaim | undefined,
    workload: PlainWorkload | undefined,
    spec: GpuClaim["spec"] | undefined,
  ): Promise<void> {
    const { client } = this.factory.gpu.gpuClaim;
    if (!workload || !spec) {
      if (claim) await client.deleteIfUnchanged(claim.metadata);
    } else if (!claim) {
      const metadata = {
        ...workload.claimRef,
        labels: workload.labels,
        ownerReferences: workload.owner && [workload.owner],
      };
      await client.create({ metadata, spec }).catch(ignore(isAlreadyExists));
    } else if (!sameJson(claim.spec, spec)) {
      const patch = { spec: { ...spec, problem: spec.problem ?? null, terms: termsPatch(spec.terms) } };
      await client.patchIfUnchanged(claim.metadata, patch).catch(ignore(isNotFound));
    }
  }

  /** A kind that we do not own has no status of ours, so `kubectl describe` shows the reason as an event. */
  private reportWait(claim: GpuClaim): void {
    const { phase, reason, message } = claim.status?.lifecycle ?? {};
    const owner = controllerOf(claim);
    if (!this.factory.active || !owner || phase !== "Queued" || !reason || !message || reason === PODS_MISSING) return;
    const metadata = { ...claim.metadata, name: owner.name, uid: owner.uid };
    this.factory.recorder.normal({ ...owner, metadata }, reason, `Waiting for GPUs: ${message}`);
  }
}
