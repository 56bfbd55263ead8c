/** Random choices that a seed reproduces, from a 32-bit counter passed through MurmurHash3's finaliser. */
export class Random {
  private counter: number;

  constructor(seed: number) {
    this.counter = mix(seed);
  }

  /** From 0 up to 1, as `Math.random`. */
  next() {
    this.counter = (this.counter + 0x9e3779b9) | 0;
    return mix(this.counter) / 2 ** 32;
  }

  /** From `least` to `most`, both included. */
  between(least: number, most: number) {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  chance(probability: number) {
    return this.next() < probability;
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.between(0, choices.length - 1)]!;
  }

  /** A sequence of its own, so that what one part draws does not change what another gets. */
  fork() {
    return new Random(this.between(0, 2 ** 32 - 1));
  }
}

function mix(value: number) {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}
