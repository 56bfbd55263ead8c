/** Whose code runs in a step: one process of a service, or the cluster around them. */
export class Actor {
  isAlive = true;
  pausedUntil = 0;
  /** How far its wall clock is ahead of the API server's. */
  skewMs = 0;

  constructor(readonly name: string) {}
}

export interface Timer {
  at: number;
  order: number;
  actor: Actor;
  /** Undefined once it is cancelled. */
  run: (() => void) | undefined;
}

const EPOCH = Date.parse("2030-01-01T00:00:00Z");
const nextTurn = globalThis.setImmediate;
const isBefore = (a: Timer, b: Timer) => a.at < b.at || (a.at === b.at && a.order < b.order);

/** Virtual time. A step is one timer or message of one actor, and all that its promises then do without waiting. */
export class Clock {
  readonly cluster = new Actor("cluster");
  /** Milliseconds since the run began. */
  now = 0;
  steps = 0;
  current = this.cluster;
  private readonly heap: Timer[] = [];
  private order = 0;

  /** The time of day for the actor that is running. */
  get wall() {
    return EPOCH + this.now + this.current.skewMs;
  }

  after(ms: number, run: () => void, actor = this.cluster) {
    const timer: Timer = { at: this.now + ms, order: 0, actor, run };
    this.push(timer);
    return timer;
  }

  async step() {
    const timer = this.nextDue();
    this.now = timer.at;
    this.current = timer.actor;
    this.steps++;
    timer.run!();
    await new Promise((resolve) => nextTurn(resolve));
    this.current = this.cluster;
  }

  private nextDue() {
    for (;;) {
      const timer = this.pop();
      if (!timer.run || !timer.actor.isAlive) continue;
      if (timer.actor.pausedUntil <= timer.at) return timer;
      timer.at = timer.actor.pausedUntil;
      this.push(timer);
    }
  }

  private push(timer: Timer) {
    const { heap } = this;
    timer.order = this.order++;
    let i = heap.length;
    for (; i > 0 && isBefore(timer, heap[(i - 1) >> 1]!); i = (i - 1) >> 1) heap[i] = heap[(i - 1) >> 1]!;
    heap[i] = timer;
  }

  private pop() {
    const { heap } = this;
    const [first, last] = [heap[0]!, heap.pop()!];
    if (heap.length === 0) return first;
    let i = 0;
    for (let child = 1; child < heap.length; child = 2 * i + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1]!, heap[child]!)) child++;
      if (!isBefore(heap[child]!, last)) break;
      heap[i] = heap[child]!;
      i = child;
    }
    heap[i] = last;
    return first;
  }
}
