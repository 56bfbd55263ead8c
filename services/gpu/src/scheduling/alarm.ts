/** Lets one loop sleep until a time, or until it is rung. A ring while the loop works cuts its next sleep short. */
export class Alarm {
  private rung = false;
  private wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** Forgets the rings so far, whose causes the loop is about to look at. */
  reset(): void {
    this.rung = false;
  }

  async sleepUntil(time: number, signal: AbortSignal): Promise<void> {
    if (this.rung || signal.aborted) return;
    const timer = setTimeout(this.ring, Math.min(Math.max(time - Date.now(), 0), 3_600_000));
    signal.addEventListener("abort", this.ring);
    await new Promise<void>((resolve) => {
      this.wake = resolve;
    });
    clearTimeout(timer);
    signal.removeEventListener("abort", this.ring);
  }
}
