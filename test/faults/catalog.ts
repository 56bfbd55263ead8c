import { SERVICES } from "@remuda/sandbox";
import { answers, apiServerRestarted, versionsExpire, watchesFallSilent } from "./faults/api-server.ts";
import { clockJumpsAhead, clockSetBack, clocksJumpADay } from "./faults/clocks.ts";
import { dashboard, namespaceDeleted } from "./faults/dashboard-and-namespace.ts";
import { kindsLag, mirrorLags, recreated } from "./faults/lag.ts";
import {
  natsConnectionCut,
  natsEmptied,
  natsFromOlderCopy,
  natsFull,
  natsNodeLost,
  natsPartitioned,
  natsRestarted,
} from "./faults/nats.ts";
import { cutOff, killed, losesReplies, pausedPastLease, restartedWhenSettled, terminated } from "./faults/processes.ts";
import { Dice } from "./rig/dice.ts";
import type { Fault, Schedule } from "./schedule.ts";
import { EVERY_STORY } from "./stories.ts";

const forEachService = (verb: string, fault: (service: (typeof SERVICES)[number]) => Fault) =>
  Object.fromEntries(SERVICES.map((service) => [`${service} ${verb}`, fault(service)]));

/** A schedule takes at most one fault from each family, since those of one family handle the same things. */
const FAMILIES: Record<string, Fault>[] = [
  {
    ...forEachService("killed", killed),
    ...forEachService("paused", pausedPastLease),
    ...forEachService("terminated", terminated),
    ...forEachService("cut off from NATS", cutOff),
    "restarted when settled": restartedWhenSettled,
  },
  {
    "NATS restarted": natsRestarted,
    "NATS emptied": natsEmptied,
    "NATS from an older copy": natsFromOlderCopy,
    "NATS full": natsFull,
    "NATS connection cut": natsConnectionCut,
  },
  {
    "API server restarted": apiServerRestarted,
    "429": answers(429),
    "500": answers(500),
    "410": versionsExpire,
    "silent watches": watchesFallSilent,
    "lost replies": losesReplies,
  },
  { "mirror lags": mirrorLags, "kinds lag": kindsLag, recreated },
  { "clock set back": clockSetBack, "clock jumps ahead": clockJumpsAhead, "clocks jump a day": clocksJumpADay },
  {
    "dashboard hangs": dashboard("hang"),
    "dashboard talks nonsense": dashboard("nonsense"),
    "dashboard fails": dashboard("error"),
    "namespace deleted": namespaceDeleted,
  },
];

/** About what the stories take together, so that a fault may strike at any point of them. */
const WRITES = 600;
/** These need three NATS servers. */
const CLUSTERED = { "NATS node lost": natsNodeLost, "NATS partitioned": natsPartitioned };

/** Every story at once, under the faults that are named. */
export function mix(seed: number | string, names: string[], together = false): Schedule {
  const all: Record<string, Fault> = Object.assign({}, CLUSTERED, ...FAMILIES);
  const dice = new Dice(`timing ${seed}`);
  const faults = names.map((name) => ({ fault: all[name]!, afterWrites: dice.between(0, WRITES) }));
  // A time limit follows the clock, so setting that back an hour would have its story wait an hour.
  const stories = EVERY_STORY.filter((story) => story !== "timed" || !names.includes("clock set back"));
  const needs = { natsServers: names.some((name) => name in CLUSTERED) ? 3 : 1, together };
  const name = `seed ${seed}: ${names.join(" + ") || "no fault"}${together ? ", in one process" : ""}`;
  return { name, stories, faults, needs };
}

/**
 * Every story at once, under one to three faults that the seed chooses. One seed in 8 has three NATS servers, and one in
 * 5 runs `remuda serve`.
 */
export function seeded(seed: number): Schedule {
  const dice = new Dice(`faults ${seed}`);
  const clustered = seed % 8 === 0;
  const families = FAMILIES.filter((family) => !(clustered && "NATS full" in family));
  const chosen = new Set(Array.from({ length: dice.between(1, 3) - Number(clustered) }, () => dice.pick(families)));
  const names = [...chosen].map((family) => dice.pick(Object.keys(family)));
  if (clustered) names.unshift(Object.keys(CLUSTERED)[(seed / 8) % 2]!);
  return mix(seed, names, seed % 5 === 0);
}
