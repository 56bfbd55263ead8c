/** A wait that any number of callers can shorten. */
export class Alarm {
  private due = Number.POSITIVE_INFINITY;
  private rearm: (() => void) | undefined;

  /** In milliseconds since 1970. The earliest time counts, even if it is set while nobody waits. */
  set(due: number): void {
    if (due >= this.due) return;
    this.due = due;
    this.rearm?.();
  }

  /** Resolves when the alarm rings, at `latest`, or when the signal aborts. That clears the alarm. */
  wait(latest: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const ring = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", ring);
        this.rearm = undefined;
        this.due = Number.POSITIVE_INFINITY;
        resolve();
      };
      this.rearm = () => {
        clearTimeout(timer);
        // A timer may fire a millisecond early.
        timer = setTimeout(ring, Math.max(Math.min(this.due, latest) - Date.now(), 0) + 2);
      };
      signal.addEventListener("abort", ring);
      if (signal.aborted) ring();
      else this.rearm();
    });
  }
}
