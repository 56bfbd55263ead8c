import { type ExecFileOptions, execFile } from "node:child_process";
import which from "which";

/** Runs a program to its end and gives its output. The error for a failure holds the end of what it printed. */
export function run(command: readonly string[], options: ExecFileOptions & { input?: string } = {}): Promise<string> {
  const [program = "", ...args] = command;
  const settings = { maxBuffer: 2 ** 28, ...options, encoding: "utf8" as const };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, settings, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const output = (stderr.trim() || stdout.trim() || error.message).slice(-2000);
      reject(new Error(`${command.join(" ").slice(0, 200)} failed: ${output}`));
    });
    child.stdin?.on("error", () => undefined).end(options.input);
  });
}

export function onPath(program: string): string | undefined {
  return which.sync(program, { path: `${process.env.PATH}:/usr/sbin:/sbin`, nothrow: true }) ?? undefined;
}
