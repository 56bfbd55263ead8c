import { once } from "node:events";
import type { LogLine, Target } from "@remuda/client";
import { isKind, RayJob } from "@remuda/core/resources";
import { paint, plain, programOutput } from "../output/text.ts";

/** Prints a program's lines behind the job and the replica that wrote them, wherever there may be several. */
export function linePrinter(
  { workloads }: Target,
  { rank, timestamps }: { rank?: string; timestamps?: boolean },
): (line: LogLine) => Promise<void> {
  const hasRanks = !rank && !workloads.every((each) => isKind(RayJob, each));
  let drained: Promise<unknown> | undefined;
  return async ({ workload, replica, time, text }) => {
    const source = [workloads.length > 1 && workload, hasRanks && replica].filter(Boolean).join(" ");
    const prefix = [timestamps && time, source && `[${plain(source)}]`].filter(Boolean).join(" ");
    if (process.stdout.write(`${prefix && `${paint("dim", prefix)} `}${programOutput(text)}\n`)) return;
    await (drained ??= once(process.stdout, "drain").finally(() => (drained = undefined)));
  };
}
