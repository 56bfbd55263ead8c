import { pause } from "@remuda/core/kube";
import { messageOf } from "@remuda/core/resources";

export interface WaitOptions {
  timeoutMs?: number;
  everyMs?: number;
  signal?: AbortSignal | undefined;
}

/** The first truthy result of `check`. An error counts as "not yet", and the last one is reported at the deadline. */
export async function waitFor<T>(
  what: string,
  check: () => T | Promise<T>,
  options: WaitOptions = {},
): Promise<NonNullable<Exclude<T, false>>> {
  const { timeoutMs = 60_000, everyMs = 50, signal } = options;
  const deadline = performance.now() + timeoutMs;
  for (let failure = ""; ; await pause(everyMs, signal)) {
    signal?.throwIfAborted();
    try {
      const result = await check();
      // A truthy value is neither null nor false.
      if (result) return result as NonNullable<Exclude<T, false>>;
      failure = "";
    } catch (error) {
      failure = `: ${messageOf(error)}`;
    }
    if (performance.now() > deadline) throw new Error(`waited ${timeoutMs / 1000} s for ${what}${failure}`);
  }
}
