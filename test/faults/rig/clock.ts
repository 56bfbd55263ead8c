import { renameSync } from "node:fs";
import type { Workspace } from "@remuda/sandbox";

/** Loaded before a service. It reads the offset from a file, so that a process that starts later has it too. */
const preload = (file: string) => `
  const { readFileSync, watchFile } = require("node:fs");
  const read = () => Number(readFileSync(${JSON.stringify(file)}, "utf8"));
  let offset = read();
  watchFile(${JSON.stringify(file)}, { interval: 50, persistent: false }, () => (offset = read()));
  const Real = Date;
  globalThis.Date = class extends Real {
    constructor(...args) {
      super(...(args.length > 0 ? args : [Real.now() + offset]));
    }
    static now() {
      return Real.now() + offset;
    }
  };`;

/** A stand-in for the system clock of some processes, which a test may set. Monotonic time is left alone. */
export class Clock {
  readonly settings: Record<string, string>;

  constructor(
    private readonly workspace: Workspace,
    private readonly file: string,
  ) {
    this.setOffset(0);
    this.settings = { NODE_OPTIONS: `--require=${workspace.write(`${file}.cjs`, preload(workspace.path(file)))}` };
  }

  setOffset(ms: number) {
    renameSync(this.workspace.write(`${this.file}.new`, String(ms)), this.workspace.path(this.file));
  }
}
