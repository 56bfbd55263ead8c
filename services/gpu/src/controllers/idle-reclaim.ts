import type { Factory } from "@remuda/core/controller";
import { ignore, inParallel, isNotFound, isTransient, type Log } from "@remuda/core/kube";
import {
  bareKind,
  controllerOf,
  type GpuClaim,
  groupBy,
  isFinished,
  isKind,
  Job,
  JobSet,
  type Kind,
  type KubeObject,
  keyOf,
  RayCluster,
  RayJob,
  RayService,
  SUSPENDED_BECAUSE,
  TrainJob,
  timestamp,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type IdlePolicy, isExempt } from "../idle/activity.ts";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { phaseOf } from "../ledger/claim-status.ts";
import { noticeFor } from "../scheduler/time-limits.ts";
import { Evictions } from "./evictions.ts";

const SUSPENDABLE: readonly Kind[] = [RayCluster, RayJob, RayService, TrainJob, JobSet, Job];
const SCALABLE: readonly Kind[] = [
  bareKind("apps/v1", "Deployment", "deployments", "none"),
  bareKind("apps/v1", "StatefulSet", "statefulsets", "none"),
];

export interface IdleClaim {
  claim: GpuClaim;
  policy: IdlePolicy;
  idleMs: number;
}

interface Named {
  kind: string;
  name: string;
}

/** Carries out the queues' `idle` policies. */
@injectable()
export class IdleReclaim {
  /** By workload, when it was warned, on a clock that is never set. */
  private warnedAt = new Map<string, number>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(ClaimCache) private readonly claims: ClaimCache,
    @inject(Evictions) private readonly evictions: Evictions,
  ) {}

  /** Takes every claim that is idle now. A Deployment has a claim for each pod, and is idle only if they all are. */
  async act(idle: readonly IdleClaim[]): Promise<void> {
    const isNear = ({ policy, idleMs }: IdleClaim): boolean => idleMs >= 1000 * policy.seconds - noticeOf(policy);
    const near = groupBy(idle.filter(isNear), ({ claim }) => workloadKeyOf(claim));
    const admitted =
      near.size > 0 ? this.claims.cache.list().filter(({ status }) => phaseOf(status) === "Admitted") : [];
    const all = groupBy(admitted, workloadKeyOf);
    const due = [...near].filter(([key, own]) => own.length >= (all.get(key)?.length ?? 0));

    const before = this.warnedAt;
    this.warnedAt = new Map(due.flatMap(([key]) => (before.has(key) ? [[key, before.get(key) ?? 0]] : [])));
    await inParallel(due, 8, ([key, own]) =>
      this.enforce(key, own).catch((err: unknown) => {
        if (!isTransient(err)) this.log.warn({ workload: key, err }, "could not take back idle GPUs");
      }),
    );
  }

  private async enforce(key: string, own: readonly IdleClaim[]): Promise<void> {
    const [first] = own;
    if (!first) return;
    const { claim, policy } = first;
    const { namespace = "" } = claim.metadata;
    const chain = await this.ownersOf(claim);
    if (chain.some((each) => isExempt(policy, namespace, each))) return;

    const suspends = policy.action === "Suspend";
    const warnedAt = this.warnedAt.get(key);
    if (warnedAt === undefined) {
      this.warnedAt.set(key, performance.now());
      const next = suspends ? `; it is suspended in about ${noticeOf(policy) / 1000} s, unless they do` : "";
      return this.evictions.warn(
        claim,
        "Idle",
        `its GPUs have done no work for ${policy.seconds - noticeOf(policy) / 1000} s${next}`,
      );
    }
    if (!suspends || performance.now() - warnedAt < noticeOf(policy)) return;

    const message = `its GPUs did no work for ${policy.seconds} s, so queue ${claim.status?.lifecycle?.queue} took them back`;
    this.warnedAt.delete(key);
    if (await this.suspend(namespace, chain, `${message} at ${timestamp(new Date())}`))
      return this.evictions.warn(claim, "IdleSuspended", message);
    for (const each of own) await this.evictions.stop(each.claim, { reason: "Idle", message }, { toBackOfQueue: true });
  }

  /** The claim's workload, and before it the RayJob or RayService that owns that. */
  private async ownersOf(claim: GpuClaim): Promise<Named[]> {
    const own = workloadOf(claim);
    if (own.kind !== RayCluster.kind) return [own];
    const cluster = await this.factory.kube
      .client(RayCluster)
      .get({ namespace: claim.metadata.namespace, name: own.name });
    const owner = cluster && controllerOf(cluster);
    return owner && (isKind(RayJob, owner) || isKind(RayService, owner)) ? [owner, own] : [own];
  }

  /** Suspends the outermost that can be suspended, or scales it to zero. False if none can. */
  private async suspend(namespace: string, chain: readonly Named[], because: string): Promise<boolean> {
    const { kube } = this.factory;
    for (const { kind: kindName, name } of chain) {
      const ref = { namespace, name };
      const scalable = SCALABLE.find(({ kind }) => kind === kindName);
      if (scalable) {
        const headers = { "content-type": "application/merge-patch+json" };
        await kube.transport.json({
          method: "PATCH",
          path: `${kube.client(scalable).path(ref)}/scale`,
          headers,
          body: { spec: { replicas: 0 } },
        });
        return true;
      }
      const kind = SUSPENDABLE.find((each) => each.kind === kindName);
      if (!kind || (kind === RayJob && !takesSuspension(await kube.client(RayJob).get(ref)))) continue;
      const patch = { metadata: { annotations: { [SUSPENDED_BECAUSE]: because } }, spec: { suspend: true } };
      await kube.client<KubeObject>(kind).patch(ref, patch).catch(ignore(isNotFound));
      return true;
    }
    return false;
  }
}

function noticeOf({ seconds, action }: IdlePolicy): number {
  return action === "Suspend" ? noticeFor(1000 * seconds) : 0;
}

function takesSuspension(job: RayJob | undefined): boolean {
  return job?.spec.shutdownAfterJobFinishes === true && !isFinished(job.status?.lifecycle);
}

function workloadOf(claim: GpuClaim): Named {
  return claim.spec.workload ?? controllerOf(claim) ?? { kind: claim.kind, name: claim.metadata.name };
}

function workloadKeyOf(claim: GpuClaim): string {
  const { kind, name } = workloadOf(claim);
  return keyOf({ namespace: claim.metadata.namespace, name: `${kind}/${name}` });
}
