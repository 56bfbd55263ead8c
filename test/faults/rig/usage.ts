import type { Kube } from "@remuda/core/kube";
import {
  ClusterUsageRecord,
  type GpuClaim,
  groupBy,
  isDeleting,
  keyOf,
  type Pod,
  sumBy,
  unpacked,
} from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";

/** Periods are in whole seconds, and the rig learns of a change a moment after it is made. */
const SLACK_SECONDS = 2;

interface Held {
  name: string;
  gpus: number;
  since: number;
  most: number;
  gpuSeconds: number;
  changes: number;
}

/** What each claim has held, as the API server showed it, to compare with what was recorded. */
export class HeldCards {
  private readonly claims = new Map<string, Held>();

  /** By UID, the pods that are on a node and have not been told to stop. */
  private readonly running = new Set<string | undefined>();
  /** The last state of each claim that is gone. It pays for its pods for as long as they outlive it. */
  private readonly deleted: GpuClaim[] = [];

  observe(claim: GpuClaim, isGone: boolean) {
    if (isGone) this.deleted.push(claim);
    this.count(claim, isGone);
  }

  observePod(pod: Pod, isGone: boolean) {
    if (pod.spec.nodeName && !isGone && !isDeleting(pod) && !isPodFinished(pod)) this.running.add(pod.metadata.uid);
    else this.running.delete(pod.metadata.uid);
    for (const claim of this.deleted) this.count(claim, true);
  }

  private count(claim: GpuClaim, isGone: boolean) {
    const { uid } = claim.metadata;
    const members = (unpacked(claim).status?.members ?? []).filter(({ pod }) => !isGone || this.running.has(pod?.uid));
    const gpus = sumBy(members, (member) => member.gpus ?? 0);
    const now = performance.now() / 1000;
    const held = this.claims.get(uid) ?? {
      name: keyOf(claim.metadata),
      gpus: 0,
      since: now,
      most: 0,
      gpuSeconds: 0,
      changes: 0,
    };
    if (gpus === held.gpus) return;
    const gpuSeconds = held.gpuSeconds + held.gpus * (now - held.since);
    const most = Math.max(held.most, gpus);
    this.claims.set(uid, { ...held, gpus, since: now, most, gpuSeconds, changes: held.changes + 1 });
  }

  /** Call it once all cards are free. `lateSeconds` is how late the recorder may have heard of a change. */
  async problems(kube: Kube, lateSeconds: number) {
    const periods = (await kube.client(ClusterUsageRecord).list()).items.flatMap(({ spec }) => spec.periods);
    const open = periods.filter(({ until }) => !until).map(({ name }) => `${name} is still charged`);
    if (open.length > 0 || lateSeconds === Infinity) return open;

    const byHolder = groupBy(periods, ({ holder }) => holder);
    return [...this.claims].flatMap(([uid, { name, most, gpuSeconds, changes }]) => {
      const own = byHolder.get(uid) ?? [];
      const chargedAt = (time: string) =>
        sumBy(own, ({ from, until, gpus }) => (from <= time && time < until! ? gpus : 0));
      if (own.some(({ from }) => chargedAt(from) > most)) return `${name} is charged twice: ${JSON.stringify(own)}`;
      const recorded = sumBy(own, ({ from, until, gpus }) => (gpus * (Date.parse(until!) - Date.parse(from))) / 1000);
      const slack = most * (changes * SLACK_SECONDS + lateSeconds);
      return Math.abs(recorded - gpuSeconds) > slack
        ? `${name} is charged ${recorded} GPU seconds for ${Math.round(gpuSeconds)}`
        : [];
    });
  }
}
