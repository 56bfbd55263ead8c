import type { Controller } from "@remuda/core/controller";
import {
  ignore,
  inParallel,
  isAlreadyExists,
  isNamespaceTerminating,
  isTransient,
  type Recorder,
} from "@remuda/core/kube";
import {
  GpuClaim,
  InvalidSpec,
  isDeleting,
  Job,
  messageOf,
  Pod,
  parseDuration,
  RayCluster,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import { jobResult } from "@remuda/core/workload";
import { CLUSTER, NODE_TYPE } from "../names.ts";
import { isManagedHere } from "../ownership.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { DesiredClusters } from "./desired.ts";
import { usesRedis } from "./fault-tolerance.ts";
import { CLEANS_UP, cleanupJob, cleanupJobName } from "./redis-cleanup-job.ts";
import { REDIS_FINALIZER, RedisUsers } from "./redis-users.ts";
import { isHead, isRayNode } from "./replicas.ts";

const TIMEOUT = "ray.io/gcs-ft-deletion-timeout";
const RETRY_MS = 2000;
const KEYS_REMAIN = "its keys may remain in Redis";

/** Removes a deleted cluster's keys from Redis. Whatever goes wrong, the finalizer goes at the timeout. */
@injectable()
export class RedisCleanup {
  constructor(
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @injectController(Job) private readonly jobs: Controller<Job>,
    @injectController(GpuClaim) private readonly claims: Controller<GpuClaim>,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(DesiredClusters) private readonly desired: DesiredClusters,
    @inject(RedisUsers) private readonly users: RedisUsers,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  register(): void {
    this.clusters.watches(this.jobs, ({ metadata: { namespace, labels } }) =>
      labels?.[NODE_TYPE] === "redis-cleanup" && labels[CLUSTER] ? [{ namespace, name: labels[CLUSTER] }] : [],
    );
    const needsCleanup = (cluster: RayCluster): boolean =>
      this.settings.ENABLE_GCS_FT_REDIS_CLEANUP && isManagedHere(cluster) && usesRedis(cluster);
    this.clusters.onRemove(REDIS_FINALIZER, (cluster) => this.isDone(cluster), needsCleanup);
  }

  private async isDone(cluster: RayCluster): Promise<boolean> {
    const { metadata } = cluster;
    // Orphaned pods run on, and need their keys.
    if (metadata.finalizers?.includes("orphan") || this.wasOrphaned(cluster)) return true;
    // The last cluster to use the keys removes them. A clean-up that has begun is waited for.
    const hasBegun =
      this.jobs.cache.get({ ...metadata, name: cleanupJobName(cluster) })?.metadata.annotations?.[CLEANS_UP] ===
      metadata.uid;
    if (!hasBegun && this.users.hasOthers(cluster)) return true;
    const seconds = parseDuration(metadata.annotations?.[TIMEOUT] ?? "") ?? 300;
    const left = Date.parse(metadata.deletionTimestamp ?? "") + seconds * 1000 - Date.now();
    if (left <= 0) {
      this.recorder.warning(cluster, "ForceDeletedStuckCluster", `gave up after ${seconds} s; ${KEYS_REMAIN}`);
      return true;
    }
    this.clusters.enqueueAfter(metadata, Math.min(left, RETRY_MS));
    try {
      return (await this.stopPods(cluster)) && (await this.runJob(cluster));
    } catch (error) {
      if (isTransient(error)) throw error;
      this.recorder.warning(cluster, "FailedToCreateRedisCleanupJob", `${messageOf(error)}; ${KEYS_REMAIN}`);
      return error instanceof InvalidSpec || isNamespaceTerminating(error);
    }
  }

  private wasOrphaned({ metadata: { namespace, name } }: RayCluster): boolean {
    const matchLabels = { [CLUSTER]: name, [NODE_TYPE]: "head" };
    return this.pods.cache.list({ namespace, matchLabels }).some(({ metadata }) => !metadata.ownerReferences?.length);
  }

  /** True once no head is left to write to Redis. */
  private async stopPods(cluster: RayCluster): Promise<boolean> {
    const pods = this.pods.cache.ownedBy(cluster).filter(isRayNode);
    const running = pods.filter((pod) => !isDeleting(pod));
    await inParallel(running, 16, ({ metadata }) => this.pods.client.delete(metadata));
    for (const claim of this.claims.cache.ownedBy(cluster))
      if (!isDeleting(claim)) await this.claims.client.delete(claim.metadata);
    return !pods.some(isHead);
  }

  private async runJob(cluster: RayCluster): Promise<boolean> {
    const { namespace, name, uid } = cluster.metadata;
    const job = this.jobs.cache.get({ namespace, name: cleanupJobName(cluster) });
    if (job) {
      const madeFor = job.metadata.annotations?.[CLEANS_UP] ?? uid;
      if (madeFor !== uid && !isDeleting(job)) await this.jobs.client.delete(job.metadata);
      const ending = madeFor === uid ? jobResult(job) : undefined;
      if (ending?.failed)
        this.recorder.warning(cluster, "RedisCleanupFailed", `${ending.message || ending.reason}; ${KEYS_REMAIN}`);
      return ending !== undefined;
    }

    const desired = this.desired.of(cluster);
    if (desired instanceof InvalidSpec) throw desired;
    const labelSelector = `${CLUSTER}=${name},${NODE_TYPE}=head`;
    const { items: heads } = await this.pods.client.list({ namespace, labelSelector, metadataOnly: true });
    if (heads.length > 0) return false;
    const manifest = cleanupJob(cluster, desired.head.withoutGang, this.settings.ENABLE_LOGIN_SHELL);
    await this.jobs.client.create(manifest).catch(ignore(isAlreadyExists));
    return false;
  }
}
