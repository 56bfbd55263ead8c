import type { Demand } from "../placement/demand.ts";
import { anywhere, seatAll } from "../placement/fit.ts";
import { giveBack, placeSome, type Want } from "../placement/gang.ts";
import type { Host } from "../placement/host.ts";
import type { Quota } from "./contender.ts";

/** Why a claim waits. The words hold no live figure, so they stay the same from one pass to the next. */
export interface Verdict {
  reason: string;
  message: string;
}

/** Reasons that pass as other work ends, and among which a waiting claim may flit. */
export const PASSING = new Set(["NoRoom", "QuotaInUse", "HeldForAnother"]);

export const HELD: Verdict = {
  reason: "HeldForAnother",
  message: "the GPUs that are free are held for a workload ahead of it",
};
export const PREEMPTING: Verdict = {
  reason: "Preempting",
  message: "its GPUs are held for it while the pods that use them stop",
};

function counted(count: number, thing: string): string {
  return `${count} ${thing}${count === 1 ? "" : "s"}`;
}

export function missingClass(name: string): Verdict {
  return { reason: "PriorityClassNotFound", message: `PriorityClass ${name} does not exist` };
}

export function aboveLimit({ name, limit }: Quota, gpus: number): Verdict {
  return {
    reason: "AboveLimit",
    message: `it needs ${counted(gpus, "GPU")}, and queue ${name} has a limit of ${limit}`,
  };
}

export function quotaInUse({ name, limit }: Quota): Verdict {
  return { reason: "QuotaInUse", message: `too little is left of queue ${name}'s limit of ${counted(limit, "GPU")}` };
}

export function needsPlacement({ name }: Quota): Verdict {
  const message = `queue ${name} leaves placement to kube-scheduler, which cannot give a share or a chosen model or card`;
  return { reason: "NeverFits", message };
}

/** `8 free A100`, or `1 GPU with 3000 MiB and 30% of its compute free`. */
function cardsOf({ seats, shape, whole }: Demand, free: boolean): string {
  const model = shape.cards?.models?.join(" or ") ?? shape.nodeSelector?.["nvidia.com/gpu.product"];
  const noun = model ?? (seats.length === 1 ? "GPU" : "GPUs");
  const which = shape.cards?.uuids || shape.cards?.notUuids || shape.cards?.notModels ? " of those selected" : "";
  const near = shape.cards?.sameNuma ? " on one NUMA node" : "";
  const [seat] = seats;
  if (whole || !seat) return `${seats.length} ${free ? "free " : ""}${noun}${which}${near}`;
  const memory = seat.memoryMiB ? `${seat.memoryMiB} MiB` : `${seat.memoryPercent}% of its memory`;
  const cores = seat.cores ? ` and ${seat.cores}% of its compute` : "";
  return `${seats.length} ${noun}${which}${near} with ${memory}${cores}${free ? " free" : ""}`;
}

export const MIB = 2 ** 20;

function amountOf([name, amount]: Demand["requests"][number]): string {
  if (name === "cpu") return `${amount / 1000} CPU`;
  if (name === "pods") return "a pod slot";
  return /memory|storage|hugepages/.test(name) ? `${Math.ceil(amount / MIB)} MiB of ${name}` : `${amount} ${name}`;
}

/** What the hosts lack for a group's pods, or undefined if one of them would fit. */
function lack(hosts: readonly Host[], { demand, group }: Want, free: boolean): string | undefined {
  const suited = hosts.filter((host) => demand.mayUse(host) && seatAll(host, demand));
  const hasCards = demand.seats.length > 0;
  if (suited.length === 0 && hasCards) return `no node has ${cardsOf(demand, free)}`;
  const lacks = (host: Host, [name, amount]: Demand["requests"][number]): boolean => (host.free[name] ?? 0) < amount;
  if (!suited.every((host) => demand.requests.some((request) => lacks(host, request)))) return undefined;
  const scarce = demand.requests.filter((request) => suited.some((host) => lacks(host, request)));
  const amounts = `${scarce.map(amountOf).join(" and ") || "room"}${free ? " free" : ""}`;
  return hasCards ? `no node with ${cardsOf(demand, free)} has ${amounts}` : `no node has ${amounts} for ${group}`;
}

export function noRoom(hosts: readonly Host[], misfit: Want): Verdict {
  const { demand, count, group } = misfit;
  const each = demand.seats.length > 0 ? `; each pod needs ${cardsOf(demand, true)}` : "";
  const together = `there is no room for the whole gang, with its ${counted(count, "pod")} of ${group}${each}`;
  const message = lack(hosts, misfit, true) ?? together;
  return { reason: "NoRoom", message };
}

/** For a group that does not fit the hosts although they are empty. */
export function neverFits(hosts: readonly Host[], misfit: Want): Verdict {
  return { reason: "NeverFits", message: `it would not fit even if nothing else ran: ${obstacle(hosts, misfit)}` };
}

function obstacle(hosts: readonly Host[], misfit: Want): string {
  const { demand, group, count } = misfit;
  const hasCards = demand.seats.length > 0;
  const node = hasCards ? "node with GPUs" : "node";
  const sieves: [(host: Host) => boolean, string][] = [
    [({ cards }) => !hasCards || cards.length > 0, hasCards ? "no node has GPUs" : "there is no node"],
    [(host) => demand.selects(host), `no ${node} matches the node selector and affinity of ${group}`],
    [({ open }) => open, `every ${node} that suits ${group} is cordoned or not Ready`],
    [(host) => demand.tolerates(host), `every ${node} that suits ${group} has a taint that it does not tolerate`],
    [({ shares }) => shares || !demand.needsChoice, "a share of a card or a chosen card needs HAMi's device plugin"],
    [({ cards }) => !hasCards || cards.some(({ usable }) => usable), "the cards are unhealthy or cannot be booked"],
  ];
  let left = hosts;
  for (const [passes, words] of sieves) {
    left = left.filter(passes);
    if (left.length === 0) return words;
  }
  const placed = placeSome(left, misfit, anywhere);
  giveBack(placed);
  const short = `the nodes have room for ${placed.length} of the ${count} pods of ${group}`;
  return lack(left, misfit, false) ?? (placed.length < count ? short : `${group} does not fit beside the other groups`);
}
