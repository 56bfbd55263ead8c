import type { GpuWhy } from "@remuda/core/events";
import type { GpuClaim } from "@remuda/core/resources";
import { gpusIn, grantOf } from "@remuda/core/workload";
import { phaseOf } from "../claims/status.ts";
import { type Demand, demandOf } from "../placement/demand.ts";
import { type Host, idleMilli } from "../placement/host.ts";
import { type Snapshot, standingsOf } from "./standings.ts";
import { MIB, type Verdict } from "./words.ts";

/** The live figures that a claim's status leaves out so as not to change with every pass. */
export function why(claim: GpuClaim, snapshot: Snapshot, verdict: Verdict | undefined): GpuWhy {
  const { uid } = claim.metadata;
  const { contenders, line } = standingsOf(snapshot);
  const quota = contenders.find((contender) => contender.uid === uid)?.quota;
  const waiting = line.filter((contender) => contender.quota === quota && contender.state === "waiting");
  const { reason, message } = verdict ?? claim.status?.lifecycle ?? {};
  const limit = Number.isFinite(quota?.limit) ? quota?.limit : undefined;
  return {
    phase: phaseOf(claim.status),
    reason,
    message,
    position: waiting.findIndex((contender) => contender.uid === uid) + 1 || undefined,
    waiting: waiting.length,
    queue: quota?.name ? { name: quota.name, used: quota.used, guaranteed: quota.guaranteed, limit } : undefined,
    groups: claim.spec.groups.map(({ name, count, shape }) => ({
      name,
      count,
      granted: grantOf(claim.status, name),
      gpusPerPod: gpusIn(shape.gpus),
      bestNode: bestNode(snapshot.sites, demandOf(shape)),
    })),
  };
}

function bestNode(hosts: readonly Host[], demand: Demand): GpuWhy["groups"][number]["bestNode"] {
  const offers = hosts
    .filter(
      (host) => demand.mayUse(host) && (demand.seats.length === 0 || host.cards.some((card) => demand.accepts(card))),
    )
    .map(({ name, cards, free }) => {
      const idle = cards.filter((card) => demand.accepts(card) && (!demand.whole || card.users === 0));
      return {
        name,
        freeGpus: idle.reduce((sum, card) => sum + idleMilli(card), 0) / 1000,
        freeCpu: Math.max(free.cpu ?? 0, 0) / 1000,
        freeMemoryMiB: Math.floor(Math.max(free.memory ?? 0, 0) / MIB),
      };
    });
  return offers.sort((a, b) => (demand.seats.length > 0 && b.freeGpus - a.freeGpus) || b.freeCpu - a.freeCpu)[0];
}
