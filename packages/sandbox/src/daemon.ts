import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { scoped } from "@remuda/core/kube";
import { onPath } from "./programs/shell.ts";
import { waitFor } from "./wait.ts";

export interface Launch {
  command: readonly string[];
  /** The whole environment but PATH; nothing else is inherited, so the user's own cluster stays out of reach. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** Only a start that hangs should reach this: a busy machine can take minutes. */
const START_MS = 600_000;

/** A long-running process that logs to a file, and that the kernel kills if this process dies. */
export class Daemon {
  /** Resolves when the latest start has ended. */
  exited: Promise<void> = Promise.resolve();
  private child: ChildProcess | undefined;

  constructor(
    readonly name: string,
    readonly logFile: string,
    private readonly launch: Launch,
  ) {}

  get pid(): number | undefined {
    return this.child?.pid;
  }

  get running(): boolean {
    return this.child?.pid !== undefined && this.child.exitCode === null && this.child.signalCode === null;
  }

  get exitCode(): number | undefined {
    return this.child?.exitCode ?? undefined;
  }

  /** It may be started again after it has ended. */
  start(): this {
    if (this.running) throw new Error(`${this.name} is running already`);
    const { command, env, cwd } = this.launch;
    const setpriv = onPath("setpriv");
    const [program = "", ...args] = setpriv ? [setpriv, "--pdeathsig", "KILL", ...command] : command;
    const log = openSync(this.logFile, "a");
    // Detached, it does not get the terminal's Ctrl-C, so that things stop in order.
    const child = spawn(program, args, {
      cwd,
      env: { PATH: process.env.PATH, ...env },
      stdio: ["ignore", log, log],
      detached: true,
    });
    closeSync(log);
    this.child = child;
    this.exited = new Promise((resolve) => child.once("exit", () => resolve()).once("error", () => resolve()));
    return this;
  }

  /** Waits until `check` passes, and fails with the end of the log if the process ends first. */
  async until(what: string, check: () => unknown, signal = new AbortController().signal): Promise<void> {
    await scoped(signal, async (waiting, fail) => {
      void this.exited.then(() => fail(new Error(`${this.name} ended early`)));
      await waitFor(`${this.name} ${what}`, check, { signal: waiting, timeoutMs: START_MS }).catch((cause: Error) => {
        if (signal.aborted) throw cause;
        throw new Error(`${cause.message}\n${this.log().trimEnd().split("\n").slice(-8).join("\n")}`);
      });
    });
  }

  log(): string {
    return readFileSync(this.logFile, "utf8");
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  /** SIGTERM, and SIGKILL if that takes longer than the grace period. */
  async stop(graceMs = 6000): Promise<void> {
    const timer = setTimeout(() => this.signal("SIGKILL"), graceMs);
    this.signal("SIGTERM");
    this.signal("SIGCONT");
    await this.exited;
    clearTimeout(timer);
  }

  async kill(): Promise<void> {
    this.signal("SIGKILL");
    await this.exited;
  }
}
