/** The earliest of some times in epoch milliseconds, for `Outcome.requeueAt`. Infinity if there is none. */
export function earliest(...times: (number | undefined)[]): number {
  return Math.min(...times.map((time) => time ?? Infinity));
}

/** When to look again at something that no watch reports. The longer it has lasted, the longer the wait, up to 30 s. */
export function pollAt(since: string | undefined, now: Date): number {
  const lasted = since ? now.getTime() - Date.parse(since) : 0;
  return now.getTime() + Math.min(Math.max(lasted / 4, 1000), 30_000);
}
