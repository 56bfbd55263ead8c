import type { Problem } from "@remuda/core/controller";
import type { GpuWhy } from "@remuda/core/events";
import type { GpuClaim } from "@remuda/core/resources";
import { sumBy } from "@remuda/core/resources";
import { gpusOfShape, grantOf, ifAny } from "@remuda/core/workload";
import { phaseOf } from "../ledger/claim-status.ts";
import { idleMilli, type NodeInfo } from "../ledger/node-info.ts";
import { type Demand } from "../placement/demand.ts";
import { waitingInOrder } from "./order/forecast.ts";
import type { History } from "./order/history.ts";
import { cordonedFor, MIB } from "./reasons.ts";
import { queueUsage, type Snapshot } from "./snapshot.ts";

/** The live figures that a claim's status leaves out so as not to change with every cycle. */
export function why(claim: GpuClaim, snapshot: Snapshot, history: History, problem: Problem | undefined): GpuWhy {
  const { uid } = claim.metadata;
  const usage = queueUsage(snapshot);
  const { quota, podSets = [] } = usage.workloads.find((workload) => workload.uid === uid) ?? {};
  const waiting = waitingInOrder(usage, history, snapshot.now).filter((workload) => workload.quota === quota);
  const { reason, message } = problem ?? claim.status?.lifecycle ?? {};
  const limit = Number.isFinite(quota?.limit) ? quota?.limit : undefined;
  return {
    phase: phaseOf(claim.status),
    reason,
    message,
    position: waiting.findIndex((workload) => workload.uid === uid) + 1 || undefined,
    waiting: waiting.length,
    queue: quota?.name ? { name: quota.name, used: quota.used, guaranteed: quota.guaranteed, limit } : undefined,
    groups: podSets.map(({ group: { name, count }, shape, demand }) => ({
      name,
      count,
      granted: grantOf(claim.status, name),
      gpusPerPod: gpusOfShape(shape),
      bestNode: bestNode(snapshot.nodes, demand),
      cordoned: ifAny(cordonedFor(snapshot.nodes, demand).slice(0, 10)),
    })),
  };
}

function bestNode(nodes: readonly NodeInfo[], demand: Demand): GpuWhy["groups"][number]["bestNode"] {
  const offers = nodes
    .filter(
      (node) =>
        demand.mayUse(node) && (demand.cardRequests.length === 0 || node.cards.some((card) => demand.accepts(card))),
    )
    .map(({ name, cards, free }) => {
      const idle = cards.filter((card) => demand.accepts(card) && (!demand.whole || card.users === 0));
      return {
        name,
        freeGpus: sumBy(idle, (card) => idleMilli(card)) / 1000,
        freeCpu: Math.max(free.cpu ?? 0, 0) / 1000,
        freeMemoryMiB: Math.floor(Math.max(free.memory ?? 0, 0) / MIB),
      };
    });
  return offers.sort((a, b) => (demand.cardRequests.length > 0 && b.freeGpus - a.freeGpus) || b.freeCpu - a.freeCpu)[0];
}
