import { backoff } from "../kube/retry.ts";

export interface QueueOptions {
  /** A key whose work throws is tried again with back-off. */
  work(key: string): Promise<void>;
  onError(key: string, error: unknown): void;
  workers?: number;
}

/** Each may have several writes in flight. With more, the API server falls behind on its watches and cuts them. */
export const WORKERS = 8;
const FIRST_RETRY_MS = 50;
/** Short, because nothing announces that a quota has room again. */
const LONGEST_RETRY_MS = 8000;
/** After this, work on a key stops counting against the limit, so that slow keys cannot hold up the rest. */
const SLOW_MS = 250;
/** While other reconciles end this often, the API server is busy, and more workers would only add to its load. */
const BUSY_MS = 500;
const SLOW_WHILE_BUSY_MS = 5000;
/** Longer timers overflow. A key that is reconciled early asks again. */
const LONGEST_WAIT_MS = 24 * 3600 * 1000;

/** Keys in first-come order. A key has one worker at a time, and if it is added meanwhile, however often, it runs once more. */
export class WorkQueue {
  private readonly waiting = new Set<string>();
  /** The value says whether the key was added during its reconcile. */
  private readonly running = new Map<string, boolean>();
  private readonly timers = new Map<string, { due: number; timer: NodeJS.Timeout }>();
  private readonly failures = new Map<string, number>();
  private free: number;
  private scheduled = false;
  private lastEnded = -Infinity;

  constructor(private readonly options: QueueOptions) {
    this.free = options.workers ?? WORKERS;
  }

  get depth(): number {
    return this.waiting.size;
  }

  get idle(): boolean {
    return this.waiting.size === 0 && this.running.size === 0;
  }

  add(key: string): void {
    if (this.running.has(key)) this.running.set(key, true);
    else this.waiting.add(key);
    this.schedule();
  }

  /** Of several waits for one key, the earliest counts. */
  addAfter(key: string, ms: number): void {
    const wait = Math.min(Math.max(Math.ceil(ms), 0), LONGEST_WAIT_MS);
    const due = performance.now() + wait;
    const earlier = this.timers.get(key);
    if (earlier && earlier.due <= due) return;
    clearTimeout(earlier?.timer);
    const timer = setTimeout(() => {
      this.timers.delete(key);
      this.add(key);
    }, wait).unref();
    this.timers.set(key, { due, timer });
  }

  cancelTimer(key: string): void {
    clearTimeout(this.timers.get(key)?.timer);
    this.timers.delete(key);
  }

  /** Forgets all work that has not begun. */
  clear(): void {
    for (const key of this.timers.keys()) this.cancelTimer(key);
    for (const key of this.running.keys()) this.running.set(key, false);
    this.waiting.clear();
    this.failures.clear();
  }

  /** Waiting for the end of the tick lets a burst of changes to one key become one reconcile. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      for (const key of this.waiting) {
        if (this.free === 0) break;
        this.waiting.delete(key);
        void this.process(key);
      }
    });
  }

  private async process(key: string): Promise<void> {
    let holdsSlot = true;
    const release = (): void => {
      if (holdsSlot) this.free++;
      holdsSlot = false;
      if (this.waiting.size > 0) this.schedule();
    };
    this.free--;
    this.running.set(key, false);
    const began = performance.now();
    const slow = setInterval(() => {
      const now = performance.now();
      if (now - this.lastEnded > BUSY_MS || now - began >= SLOW_WHILE_BUSY_MS) release();
    }, SLOW_MS).unref();
    try {
      await this.options.work(key);
      this.failures.delete(key);
    } catch (error) {
      const failures = (this.failures.get(key) ?? 0) + 1;
      this.failures.set(key, failures);
      this.addAfter(key, backoff(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS));
      this.options.onError(key, error);
    }
    clearInterval(slow);
    this.lastEnded = performance.now();
    if (this.running.get(key)) this.waiting.add(key);
    this.running.delete(key);
    release();
  }
}
