const LEAST_WAIT_MS = 3000;
const LONGEST_WAIT_MS = 30_000;
const SPACING_MS = 500;

/**
 * Holds back status writes that only report pods coming up, since the next one makes them obsolete. All clusters share
 * one rate limit, so when hundreds start together the API server's time goes to their pods.
 */
export class StatusThrottle {
  /** For each stored status, when it first became out of date. */
  private readonly behindSince = new WeakMap<object, number>();
  private lastWrite = -Infinity;

  /** How long to wait before asking again, or 0 to write now. */
  wait(stored: object, now: number): number {
    const since = this.behindSince.get(stored) ?? now;
    this.behindSince.set(stored, since);
    if (now < since + LEAST_WAIT_MS) return since + LEAST_WAIT_MS - now;
    if (now < this.lastWrite + SPACING_MS && now < since + LONGEST_WAIT_MS) return SPACING_MS * (1 + 3 * Math.random());
    this.lastWrite = now;
    return 0;
  }
}
