import { type ExecFileOptions, execFile } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";

/** Runs a program to its end and gives its output. The error for a failure holds the end of what it printed. */
export function run(
  [program = "", ...args]: readonly string[],
  options: ExecFileOptions & { input?: string } = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(
      program,
      args,
      { maxBuffer: 2 ** 28, ...options, encoding: "utf8" },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const output = (stderr.trim() || stdout.trim() || error.message).slice(-2000);
        reject(new Error(`${[program, ...args].join(" ").slice(0, 200)} failed: ${output}`));
      },
    );
    child.stdin?.on("error", () => undefined).end(options.input);
  });
}

export function onPath(program: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin", "/sbin"].filter(Boolean);
  return folders.map((folder) => join(folder, program)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
