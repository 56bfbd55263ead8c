import {
  followLogs,
  hasEnded,
  type LogFilter,
  listPods,
  readLogs,
  runsOf,
  summaryOf,
  type Target,
} from "@remuda/client";
import { scoped } from "@remuda/core/kube";
import { attemptNumber, type KubeObject, lifecycleOf } from "@remuda/core/resources";
import { linePrinter } from "../follow/lines.ts";
import { statusPrinter } from "../follow/status.ts";
import { note } from "../output/print.ts";
import type { Session } from "../session.ts";

interface Options extends LogFilter {
  rank?: string;
  follow?: boolean;
  timestamps?: boolean;
}

export async function logs(session: Session, name: string, options: Options): Promise<void> {
  const { kube } = session;
  const target = await session.target(name);
  const line = linePrinter(target, options);
  const isOver = (each: KubeObject): boolean =>
    hasEnded(each) || attemptNumber(lifecycleOf(each)) > (options.attempt ?? Infinity);
  if (options.follow && !target.workloads.every(isOver)) {
    const signal = new AbortController().signal;
    await followLogs(kube, target, options, { signal, notify: note, line, state: statusPrinter(target) });
    return;
  }
  const asksForPast = target.workloads.some((each) => attemptNumber(lifecycleOf(each)) > (options.attempt ?? 1));
  if (!asksForPast && (await isWaitingToStart(session, target))) await waitForStart(session, target);
  for await (const each of readLogs(kube, await session.target(target.label), options, note)) await line(each);
}

async function isWaitingToStart({ kube }: Session, target: Target): Promise<boolean> {
  if (!target.workloads.every((each) => ["Queued", "Pending", "Unknown"].includes(summaryOf(each).state))) return false;
  const pods = await listPods(kube, target);
  return target.workloads.every((each) => runsOf(each, pods, {}).length === 0);
}

/** Until it has written a line, or has ended. */
async function waitForStart({ kube }: Session, target: Target): Promise<void> {
  await scoped(new AbortController().signal, (signal, stop) =>
    followLogs(kube, target, {}, { signal, notify: note, line: () => stop(), state: statusPrinter(target) }),
  );
}
