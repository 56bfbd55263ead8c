import type { LoopTimer } from "@remuda/core/controller";
import { isForbidden, isNotFound, type Log, pause } from "@remuda/core/kube";

const HOUR_MS = 3_600_000;
/** A loop rests this many times as long as it worked, so a large cluster gets later records and not a busier API server. */
const REST_FACTOR = 4;

/**
 * Runs `work` now, and whenever the timer fires after a rest of at least `restMs`. Once an hour, and the first time,
 * it is told to look at everything.
 */
export async function whenever(
  timer: LoopTimer,
  restMs: number,
  signal: AbortSignal,
  work: (isHourly: boolean) => unknown,
): Promise<void> {
  for (let nextHourly = 0; !signal.aborted; await timer.wait(nextHourly, signal)) {
    const isHourly = Date.now() >= nextHourly;
    if (isHourly) nextHourly = Date.now() + HOUR_MS;
    const began = performance.now();
    await work(isHourly);
    await pause(Math.max(restMs, REST_FACTOR * (performance.now() - began)), signal);
  }
}

const UPGRADE_POLL_MS = 30_000;

/** Helm upgrades no CRD, and a role may be managed apart. Until both are this release's, `work` is tried at long intervals. */
export async function onceInstalled(
  what: string,
  log: Log,
  signal: AbortSignal,
  work: () => Promise<unknown>,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await work();
    } catch (err) {
      if (!isNotFound(err) && !isForbidden(err)) throw err;
      log.warn({ err }, `cannot keep ${what}; apply this release's CRDs and roles`);
      await pause(UPGRADE_POLL_MS, signal);
    }
  }
}
