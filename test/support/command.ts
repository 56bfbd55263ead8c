import { spawn } from "node:child_process";
import { once } from "node:events";
import { waitFor } from "@remuda/sandbox";
import { onTestFinished } from "vitest";

/** A program that a user would run, with no environment but PATH and what is given. It ends with the test. */
export function launch([program, ...args]: string[], env: Record<string, string | undefined> = {}, cwd?: string) {
  const child = spawn(program!, args, {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const)
    child[stream].setEncoding("utf8").on("data", (text) => (output[stream] += text));
  const ended = once(child, "close").then(([code]) => ({ ...output, code: code as number | null }));
  onTestFinished(async () => {
    child.kill();
    await ended;
  });

  function prints(text: string | RegExp, timeoutMs = 60_000) {
    const look = () => output.stdout.match(text) ?? Promise.reject(new Error(output.stdout + output.stderr));
    return waitFor(`it to print ${text}`, look, { timeoutMs });
  }
  return { child, output, ended, prints };
}
