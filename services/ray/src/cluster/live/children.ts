import { type Problem, problemOf } from "@remuda/core/controller";
import { isNotFound, isTransient, type Kube, type Recorder } from "@remuda/core/kube";
import { hashJson, type Kind, PersistentVolumeClaim, type RayCluster } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { LRUCache } from "lru-cache";
import type { DesiredCluster } from "../desired.ts";
import { usesRocksDb } from "../rocksdb.ts";
import { type LiveChild, syncChild } from "./child.ts";
import { OpenShift } from "./openshift.ts";
import { syncStoreClaim } from "./store-claim.ts";

export interface LiveProblem extends Problem {
  /** Whether pods would be of no use without that child. */
  holdsPods: boolean;
}

const RECHECK_MS = 5 * 60_000;

/** A cluster's PodGroup, Route and volume claim. They are not watched, so each is read when it should change. */
@injectable()
export class LiveChildren {
  /** By cluster and kind, a digest of what was lately found to be in place. */
  private readonly confirmed = new LRUCache<string, string>({
    maxSize: 100_000,
    sizeCalculation: () => 1,
    ttl: RECHECK_MS,
  });

  constructor(
    @inject(tokens.kube) private readonly kube: Kube,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(OpenShift) private readonly openShift: OpenShift,
  ) {}

  /** What new pods need is read again whenever there are some to add. */
  async provide(
    cluster: RayCluster,
    desired: DesiredCluster,
    { addsPods }: { addsPods: boolean },
  ): Promise<LiveProblem | undefined> {
    const { podGroup } = desired.gang ?? {};
    const forPods = (await this.storeClaim(cluster, addsPods)) ?? (await this.child(cluster, podGroup, addsPods));
    const route = await this.child(cluster, await this.openShift.routeOf(cluster, desired.head), false);
    return forPods ? { ...forPods, holdsPods: true } : route && { ...route, holdsPods: false };
  }

  /** For a suspended cluster, whose PodGroup would hold the other scheduler's quota. */
  withdrawPodGroup(cluster: RayCluster, { gang }: DesiredCluster): Promise<Problem | undefined> {
    return this.child(cluster, gang?.podGroup && { ...gang.podGroup, manifest: undefined }, false);
  }

  private async storeClaim(cluster: RayCluster, again: boolean): Promise<Problem | undefined> {
    if (!usesRocksDb(cluster.spec)) return undefined;
    const wanted = cluster.spec.gcsFaultToleranceOptions;
    return this.sync(cluster, PersistentVolumeClaim, wanted, again, () =>
      syncStoreClaim(this.kube, this.recorder, cluster),
    );
  }

  private async child(cluster: RayCluster, child: LiveChild | undefined, again: boolean): Promise<Problem | undefined> {
    if (!child) return undefined;
    return this.sync(cluster, child.kind, child.manifest, again, () =>
      syncChild(this.kube, cluster, child).then(() => undefined),
    );
  }

  private async sync(
    { metadata }: RayCluster,
    kind: Kind,
    wanted: object | undefined,
    again: boolean,
    write: () => Promise<Problem | undefined>,
  ): Promise<Problem | undefined> {
    const [key, digest] = [`${metadata.uid}/${kind.kind}`, hashJson(wanted ?? null)];
    if (!again && this.confirmed.get(key) === digest) return undefined;
    this.confirmed.delete(key);
    const problem = await write().catch((error: unknown) => refusal(kind, error));
    if (!problem) this.confirmed.set(key, digest);
    return problem;
  }
}

function refusal({ kind, plural, group }: Kind, error: unknown): Problem {
  if (isTransient(error)) throw error;
  const message = group && isNotFound(error) ? `the CRD ${plural}.${group} is not installed` : problemOf(error).message;
  return { reason: `FailedToCreate${kind}`, message };
}
