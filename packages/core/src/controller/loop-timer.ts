/** A time in epoch milliseconds, on a clock that is never set back. */
function monotonic(time: number): number {
  return performance.now() + (time - Date.now());
}

/** Paces a loop that is not tied to one object. The loop waits on it, and any number of callers can end that wait early. */
export class LoopTimer {
  private due = Infinity;
  private rearm: (() => void) | undefined;

  /** Ends the wait at this time, in epoch milliseconds. The earliest counts, even if it is set while the loop works. */
  fireAt(time: number): void {
    const due = monotonic(time);
    if (due >= this.due) return;
    this.due = due;
    this.rearm?.();
  }

  readonly fire = (): void => this.fireAt(0);

  /** Forgets the times set so far, whose causes the loop is about to look at. */
  reset(): void {
    this.due = Infinity;
  }

  /** Resolves at the time that was set, at `latest`, or when the signal aborts. */
  wait(latest: number, signal: AbortSignal): Promise<void> {
    const last = monotonic(latest);
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const end = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", end);
        this.rearm = undefined;
        this.reset();
        resolve();
      };
      const arm = (): void => {
        clearTimeout(timer);
        const left = Math.min(this.due, last) - performance.now();
        // Longer timers overflow, and any may fire a millisecond early.
        if (left > 0 && !signal.aborted) timer = setTimeout(arm, Math.min(left, 3_600_000));
        else end();
      };
      this.rearm = arm;
      signal.addEventListener("abort", end);
      arm();
    });
  }
}
