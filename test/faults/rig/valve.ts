/** Lets deliveries through in order, at once or late. */
export class Valve {
  lagMs = 0;
  private readonly held: { at: number; deliver: () => unknown }[] = [];
  private timer: NodeJS.Timeout | undefined;

  pass(deliver: () => unknown) {
    this.held.push({ at: performance.now(), deliver });
    this.drain();
  }

  /** `Infinity` holds everything until the next call. */
  lag(ms: number) {
    this.lagMs = ms;
    this.drain();
  }

  private drain() {
    clearTimeout(this.timer);
    while (this.held[0] && this.held[0].at + this.lagMs <= performance.now()) this.held.shift()!.deliver();
    if (this.held.length > 0) this.timer = setTimeout(() => this.drain(), 20);
  }
}
