import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** Where library code reports what it retries or drops. A pino logger is one. */
export interface Log {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

const drop = (): void => undefined;
export const SILENT: Log = { debug: drop, info: drop, warn: drop, error: drop };

/** Waits, and returns early without an error if `signal` aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** Runs `work` with a signal that aborts when `outer` does, when `stop` is called, or when the work ends. */
export async function scoped<T>(
  outer: AbortSignal,
  work: (signal: AbortSignal, stop: (reason?: unknown) => void) => Promise<T>,
): Promise<T> {
  // AbortSignal.any would do, but on Node 20 it leaks a signal for as long as the outer one lives.
  const inner = new AbortController();
  setMaxListeners(0, inner.signal);
  const stop = (reason?: unknown): void => inner.abort(reason);
  const follow = (): void => stop(outer.reason);
  if (outer.aborted) follow();
  outer.addEventListener("abort", follow);
  try {
    return await work(inner.signal, stop);
  } finally {
    outer.removeEventListener("abort", follow);
    stop();
  }
}

/** The wait before another try: it doubles with each failure, and jitter keeps callers from moving in step. */
export function backoff(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs) * (0.75 + Math.random() / 4);
}

const HEALTHY_RUN_MS = 5000;

/** Runs `work` again whenever it ends, with back-off after an error, until `signal` aborts. */
export async function keepRunning(
  what: string,
  log: Log,
  signal: AbortSignal,
  work: (signal: AbortSignal, stop: (reason?: unknown) => void) => Promise<void>,
): Promise<void> {
  for (let failures = 0; !signal.aborted; ) {
    const started = performance.now();
    try {
      await scoped(signal, work);
      failures = 0;
    } catch (error) {
      if (signal.aborted) return;
      failures = performance.now() - started > HEALTHY_RUN_MS ? 1 : failures + 1;
      log.warn({ err: error }, `${what} failed and will be tried again`);
      await pause(backoff(failures, 100, 2000), signal);
    }
  }
}

/** Runs `work` on every item, at most `limit` at a time. The first error ends it once the rest have settled. */
export async function inParallel<T>(
  items: Iterable<T>,
  limit: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const rest = items[Symbol.iterator]();
  const errors: unknown[] = [];
  async function lane(first: IteratorResult<T>): Promise<void> {
    for (let next = first; !next.done && errors.length === 0; next = rest.next()) {
      await work(next.value).catch((error: unknown) => errors.push(error));
    }
  }
  const lanes: Promise<void>[] = [];
  while (lanes.length < limit) {
    const first = rest.next();
    if (first.done) break;
    lanes.push(lane(first));
  }
  await Promise.all(lanes);
  if (errors.length > 0) throw errors[0];
}
