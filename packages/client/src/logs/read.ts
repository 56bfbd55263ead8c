import { Readable } from "node:stream";
import { isForbidden, type Kube } from "@remuda/core/kube";
import { type KubeObject, lifecycleOf, messageOf, type Pod } from "@remuda/core/resources";
import type { Notify } from "../reading.ts";
import { listAttempts } from "../workloads/attempts.ts";
import { labelOf } from "../workloads/kinds.ts";
import { summaryOf } from "../workloads/summary.ts";
import type { Target } from "../workloads/target.ts";
import { type LogLine, readLog } from "./container-log.ts";
import { keptLogs } from "./kept.ts";
import { isRank, listPods, replicasOf } from "./pods.ts";
import { type ContainerRun, type LogFilter, runsOf } from "./runs.ts";

/** Each log takes a connection for as long as it is read. */
export const MOST_LOGS = 512;

/** What has been written so far: one workload after another, with the ranks of each merged by time. */
export async function* readLogs(
  kube: Kube,
  target: Target,
  filter: LogFilter,
  notify: Notify,
): AsyncGenerator<LogLine> {
  const pods = await listPods(kube, target);
  const runs = target.workloads.map((workload) => latest(runsOf(workload, pods, filter), filter));
  let isEmpty = true;

  for (const [i, workload] of target.workloads.entries()) {
    const own = runs[i] ?? [];
    const { phase, attempt } = lifecycleOf(workload) ?? {};
    const mayHaveFailed = phase === "Failed" || attempt !== undefined || own.length === 0;
    const kept = mayHaveFailed ? keptLogs(await listAttempts(kube, workload), own, filter) : [];
    const [line] = kept.flat();
    if (line)
      notify(
        `Some pods of attempt ${line.attempt} of ${labelOf(workload)} are gone. Of ${kept.map((each) => each[0]?.replica).join(", ")}, the last lines were kept.`,
      );
    isEmpty &&= own.length + kept.length === 0;
    if (own.length > MOST_LOGS)
      throw new Error(`${own.length} logs are more than the ${MOST_LOGS} that can be merged; choose one with --rank`);
    const live = own.map((run) => leniently(readLog(kube, run, { tailLines: filter.tail }), run, notify));
    yield* byTime([...live, ...kept.map((lines) => Readable.from(lines)[Symbol.asyncIterator]())]);
  }
  const [first] = target.workloads;
  if (first && isEmpty) throw new Error(whyNoLog(first, pods, filter));
}

/** Unless an attempt is named, the last run of each replica. */
function latest(runs: readonly ContainerRun[], { attempt }: LogFilter): ContainerRun[] {
  if (attempt !== undefined) return [...runs];
  const age = ({ pod, restartCount }: ContainerRun): number =>
    Date.parse(pod.metadata.creationTimestamp) + restartCount;
  return [...new Map(runs.toSorted((a, b) => age(a) - age(b)).map((run) => [run.name, run])).values()];
}

export function whyNoLog(workload: KubeObject, pods: readonly Pod[], { rank, attempt }: LogFilter): string {
  const name = labelOf(workload);
  const replicas = replicasOf(workload, pods);
  const attempts = [...new Set(runsOf(workload, pods, { rank }).map((run) => run.attempt))];
  if (rank && replicas.length > 0 && !replicas.some((each) => isRank(each, rank))) {
    return `--rank: ${name} has no rank ${rank}; it has ${replicas
      .slice(0, 10)
      .map((each) => each.name)
      .join(", ")}`;
  }
  if (attempts.length > 0)
    return `--attempt: no pod of ${name} has the log of attempt ${attempt}; there is that of ${attempts.join(" and ")}`;
  if (replicas.length > 0 && workload.kind === "RayJob" && summaryOf(workload).state === "Running") {
    return `${name} has no submitter pod, so its output is only in Ray's dashboard`;
  }
  return `${name} is ${summaryOf(workload).state}, and has no pod with a log`;
}

/** One lost node must not hide the other ranks. */
async function* leniently(
  lines: AsyncGenerator<LogLine>,
  { pod }: ContainerRun,
  notify: Notify,
): AsyncGenerator<LogLine, undefined> {
  try {
    yield* lines;
  } catch (error) {
    if (isForbidden(error)) throw error;
    notify(`Could not read the log of pod/${pod.metadata.name}: ${messageOf(error)}`);
  }
}

/** Merges logs that are each in order, holding one line of each at a time. */
export async function* byTime(logs: readonly AsyncIterator<LogLine, undefined>[]): AsyncGenerator<LogLine> {
  const firsts = await Promise.all(logs.map(async (log) => ({ log, line: (await log.next()).value })));
  const heads = firsts.flatMap(({ log, line }) => (line ? [{ log, line }] : []));
  while (heads.length > 0) {
    const earliest = heads.reduce((a, b) => (b.line.time < a.line.time ? b : a));
    yield earliest.line;
    const { value } = await earliest.log.next();
    if (value) earliest.line = value;
    else heads.splice(heads.indexOf(earliest), 1);
  }
}
