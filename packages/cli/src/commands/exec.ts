import { type ExecStreams, exec as execIn, runningReplica } from "@remuda/client";
import type { Session } from "../session.ts";

/** The command's bytes pass unchanged, as they do through ssh: a shell needs its control characters, and `tar` its binary. */
export async function exec(
  session: Session,
  name: string,
  command: readonly string[],
  { rank }: { rank?: string },
): Promise<void> {
  const { stdin, stdout, stderr } = process;
  const replica = await runningReplica(session.kube, await session.target(name), rank);
  const terminal: ExecStreams["terminal"] = (resize) => {
    stdin.setRawMode(true);
    stdout.on("resize", () => resize(stdout.columns, stdout.rows)).emit("resize");
  };
  const isTerminal = stdin.isTTY && stdout.isTTY;
  try {
    process.exitCode = await execIn(session.kube, replica, command, {
      stdin,
      stdout,
      stderr,
      terminal: isTerminal ? terminal : undefined,
    });
  } finally {
    if (isTerminal) stdin.setRawMode(false);
  }
}
