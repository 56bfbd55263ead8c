const MOST_IN_A_CYCLE = 64;

/**
 * Bounds the preemptions that one cycle simulates, without starving those late in the queue. A round lasts as many
 * cycles as it takes to try every pending workload once.
 */
export class Simulations {
  private readonly failed = new Set<string>();
  private roundVersion: number | undefined;
  private left = MOST_IN_A_CYCLE;
  private ranOut = false;

  /** `key` is equal for workloads that would have the same result. */
  mayTry(key: string): boolean {
    if (this.failed.has(key)) return false;
    this.ranOut ||= this.left === 0;
    if (!this.ranOut) this.left--;
    return !this.ranOut;
  }

  fail(key: string): void {
    this.failed.add(key);
  }

  /** Whether another cycle is needed at once: to go on with the round, or because the cluster changed during it. */
  endCycle(version: number): boolean {
    const { ranOut } = this;
    const isStale = (this.roundVersion ??= version) !== version;
    [this.left, this.ranOut] = [MOST_IN_A_CYCLE, false];
    if (ranOut) return true;
    this.failed.clear();
    this.roundVersion = undefined;
    return isStale;
  }
}
