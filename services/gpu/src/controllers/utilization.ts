import { type Factory, LoopTimer } from "@remuda/core/controller";
import { ask, type Bus, type RayActivity, rayActivity } from "@remuda/core/events";
import { inParallel } from "@remuda/core/kube";
import {
  type ClaimStatus,
  controllerOf,
  type GpuClaim,
  type Measured,
  sameJson,
  timestamp,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { isPodFinished } from "@remuda/core/workload";
import { type Activity, activityOf, type IdlePolicy, idlePolicyOf, type MemberFacts } from "../idle/activity.ts";
import { shown, smoothed } from "../idle/shown.ts";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { phaseOf } from "../ledger/claim-status.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { Exporters } from "./exporters.ts";
import { IdleReclaim } from "./idle-reclaim.ts";

/** A shorter pause, as for a checkpoint, counts as work. */
const SHOWN_AFTER_MS = 300_000;
const RAY_TIMEOUT_MS = 12_000;

interface Track {
  mean: Measured | undefined;
  /** Since when every reading has been idle, on a clock that is never set. */
  idleFrom: number | undefined;
  lastRayJob: number | undefined;
  measured: ClaimStatus["measured"];
}

/** Follows what each admitted workload does with its cards, after every round of scraping. */
@injectable()
export class Utilization {
  private tracks = new Map<string, Track>();
  private readonly timer = new LoopTimer();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(ClaimCache) private readonly claims: ClaimCache,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(Exporters) private readonly exporters: Exporters,
    @inject(IdleReclaim) private readonly reclaim: IdleReclaim,
  ) {}

  register(): void {
    this.exporters.onScraped(this.timer.fire);
    this.factory.whileActive("following utilisation", async (signal) => {
      // Time for which there are no readings is not idle time.
      this.tracks = new Map();
      for (await this.timer.wait(Infinity, signal); !signal.aborted; await this.timer.wait(Infinity, signal))
        await this.followAll();
    });
  }

  /** For an admitted claim's status. */
  measuredFor(claim: GpuClaim): ClaimStatus["measured"] {
    const track = this.tracks.get(admissionOf(claim));
    return track ? track.measured : claim.status?.measured;
  }

  /** Each admitted claim that has readings, with their mean. */
  means(): [GpuClaim, Measured][] {
    return this.claims.cache.list().flatMap((claim) => {
      const mean = this.tracks.get(admissionOf(claim))?.mean;
      return mean ? [[claim, mean]] : [];
    });
  }

  private async followAll(): Promise<void> {
    const admitted = this.claims.cache.list().filter(({ status }) => phaseOf(status) === "Admitted");
    const tracks = new Map<string, Track>();
    const idle: { claim: GpuClaim; policy: IdlePolicy; idleMs: number }[] = [];
    await inParallel(admitted, 16, async (claim) => {
      const policy = idlePolicyOf(claim, (name) => this.factory.gpu.gpuQueue.cache.get({ name }));
      const track = await this.follow(claim, policy);
      tracks.set(admissionOf(claim), track);
      if (policy && track.idleFrom !== undefined)
        idle.push({ claim, policy, idleMs: performance.now() - track.idleFrom });
    });
    this.tracks = tracks;
    for (const claim of admitted)
      if (!sameJson(claim.status?.measured, this.measuredFor(claim))) this.factory.gpu.gpuClaim.enqueue(claim.metadata);
    await this.reclaim.act(idle);
  }

  private async follow(claim: GpuClaim, policy: IdlePolicy | undefined): Promise<Track> {
    const before = this.tracks.get(admissionOf(claim));
    const members = this.membersOf(claim);
    const cards = activityOf(members);
    const ray = policy && cards.is === "unknown" ? await this.askRay(claim, members) : undefined;
    const hasRunJob = before !== undefined && ray?.lastJobEnded !== undefined && ray.lastJobEnded !== before.lastRayJob;
    const is: Activity["is"] = ray?.busy === false && !hasRunJob ? "idle" : cards.is;

    const idleFrom = is === "idle" ? (before?.idleFrom ?? performance.now()) : undefined;
    const idleMs = performance.now() - (idleFrom ?? Infinity);
    const stored = claim.status?.measured;
    const isShown = idleMs >= Math.min(SHOWN_AFTER_MS, 500 * (policy?.seconds ?? Infinity));
    const idleSince =
      is === "idle"
        ? (stored?.idleSince ?? (isShown ? timestamp(new Date(Date.now() - idleMs)) : undefined))
        : undefined;
    const mean = smoothed(before?.mean, cards.reading);
    const figures = shown(stored, mean);
    return {
      mean,
      idleFrom,
      lastRayJob: ray?.lastJobEnded,
      measured: figures || idleSince ? { ...figures, idleSince } : undefined,
    };
  }

  /** Those with GPUs, less the ones whose pods have finished. */
  private membersOf({ metadata: { namespace }, status }: GpuClaim): MemberFacts[] {
    return (status?.members ?? []).flatMap((member) => {
      const cached = member.pod && this.factory.core.pod.cache.get({ namespace, name: member.pod.name });
      const pod = cached?.metadata.uid === member.pod?.uid ? cached : undefined;
      if (!member.gpus || (pod && isPodFinished(pod))) return [];
      const node = member.node ?? pod?.spec.nodeName ?? "";
      const readings = this.exporters.on(node);
      return { member, pod, readings, hasUuids: Boolean(readings && this.nodeCache.devicesOn(node)[0]?.status?.uuid) };
    });
  }

  /** Undefined for any other kind, while a pod has yet to start, and if Ray does not answer. */
  private async askRay(claim: GpuClaim, members: readonly MemberFacts[]): Promise<RayActivity | undefined> {
    const owner = controllerOf(claim);
    const isUp = members.length > 0 && members.every(({ pod }) => pod?.status?.phase === "Running");
    if (owner?.kind !== "RayCluster" || !isUp) return undefined;
    const ref = { namespace: claim.metadata.namespace ?? "", name: owner.name };
    return ask(this.bus, rayActivity, ref, RAY_TIMEOUT_MS).catch(() => undefined);
  }
}

function admissionOf({ metadata, status }: GpuClaim): string {
  return `${metadata.uid}/${status?.eviction?.count ?? 0}`;
}
