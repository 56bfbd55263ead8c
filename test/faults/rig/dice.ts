import { createHash } from "node:crypto";

/** Random choices that a seed reproduces. */
export class Dice {
  private throws = 0;

  constructor(readonly seed: string) {}

  /** From `least` to `most`, both included. */
  between(least: number, most: number) {
    const number = createHash("sha256")
      .update(`${this.seed}/${this.throws++}`)
      .digest()
      .readUInt32BE();
    return least + (number % (most - least + 1));
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.between(0, choices.length - 1)]!;
  }

  /** Dice for a task that runs beside others, so that its choices do not depend on timing. */
  fork() {
    return new Dice(`${this.seed}/${this.throws++}`);
  }
}
