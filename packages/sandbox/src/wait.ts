import { pause } from "@remuda/core/kube";
import { messageOf } from "@remuda/core/resources";

export interface WaitOptions {
  timeoutMs?: number;
  /** Without it, checks come less often as they get slower, so that many waits at once do not swamp what they ask. */
  everyMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

const REST = { leastMs: 50, mostMs: 1000, timesTheCheck: 8 };

/** The first truthy result of `check`. An error counts as "not yet", and the last one is reported at the deadline. */
export async function waitFor<T>(
  what: string,
  check: () => T | Promise<T>,
  options: WaitOptions = {},
): Promise<NonNullable<Exclude<T, false>>> {
  const { timeoutMs = 60_000, everyMs, signal } = options;
  const deadline = performance.now() + timeoutMs;
  for (let failure = ""; ; ) {
    signal?.throwIfAborted();
    const began = performance.now();
    try {
      const result = await check();
      // A truthy value is neither null nor false.
      if (result) return result as NonNullable<Exclude<T, false>>;
      failure = "";
    } catch (error) {
      failure = `: ${messageOf(error)}`;
    }
    if (performance.now() > deadline) throw new Error(`waited ${timeoutMs / 1000} s for ${what}${failure}`);
    const rest = Math.min(Math.max(REST.timesTheCheck * (performance.now() - began), REST.leastMs), REST.mostMs);
    await pause(everyMs ?? rest, signal);
  }
}
