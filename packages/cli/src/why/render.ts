import {
  type Explanation,
  type FailureOfAttempt,
  gistOf,
  label,
  type PodWithProblem,
  placeOf,
  progressOf,
  type Summary,
  startsIn,
  utilizationOf,
} from "@remuda/client";
import type { GpuWhy } from "@remuda/core/events";
import { ago, colourOf, paint, plain, programOutput, rounded } from "../output/text.ts";

const SHOWN = 5;

export function render(explanation: Explanation, wide: boolean): string {
  const { children, pods, warnings, place, next, attempts, firstFailure } = explanation;
  // NATS gives the place too, and a newer one.
  const standing =
    place && !children.some(({ live }) => live) ? [`place ${place.position} of ${place.waiting} waiting`] : [];
  const some = <T>(all: readonly T[], lines: (each: T) => string[]): string[] => [
    ...all.slice(0, wide ? undefined : SHOWN).flatMap(lines),
    ...(!wide && all.length > SHOWN ? [`and ${all.length - SHOWN} more; -o wide shows all`] : []),
  ];
  const counts = `${pods.ready} of ${pods.total} ready${pods.succeeded ? `, ${pods.succeeded} succeeded` : ""}`;
  const warningLines = some(warnings, ({ object, reason, message, time }) => [
    plain(`${ago(time)} ago, ${object}: ${reason}: ${message}`),
  ]);
  const sections = [
    [
      ...summary(explanation, Boolean(firstFailure && explanation.message?.endsWith(firstFailure.message))),
      ...indent([...standing, ...estimate(explanation), ...work(explanation)]),
    ],
    ...(firstFailure ? [failureLines(firstFailure)] : []),
    ...(attempts.length > (explanation.attempt === 1 && firstFailure ? 1 : 0) ? [attemptLines(explanation)] : []),
    ...children.map((child) => [
      ...summary(child, child.message === explanation.message),
      ...indent(child.live ? figures(child.live) : []),
    ]),
    [`Pods: ${pods.total === 0 ? "none" : counts}`, ...indent(some(pods.troubled, podProblemLines))],
    ...(warnings.length > 0 ? [["Warnings, newest first:", ...indent(warningLines)]] : []),
    ...(next ? [[`${paint("bold", "Next:")} ${plain(next)}`]] : []),
  ];
  return sections.map((lines) => lines.join("\n")).join("\n\n");
}

function summary({ kind, name, state, since, reason, message }: Summary, toldAlready = false): string[] {
  const detail = toldAlready ? "" : [reason, message].filter(Boolean).join(": ");
  return [
    `${paint("bold", plain(label(kind, name)))} is ${paint(colourOf(state), plain(state))}${since ? `, since ${ago(since)} ago` : ""}`,
    ...indent(detail ? [plain(detail)] : []),
  ];
}

function work(row: Summary): string[] {
  const [progress, utilization, memory] = [progressOf(row), utilizationOf(row), row.measured?.memoryUsedMiB];
  const cards = utilization && `GPUs: ${utilization}${memory === undefined ? "" : `, ${memory} MiB in use`}`;
  return [progress && `progress: ${progress}`, cards].filter((line) => typeof line === "string");
}

function failureLines(failure: FailureOfAttempt): string[] {
  const { attempt, cause, message, traceback, secondary } = failure;
  return [
    `${paint("bold", "First failure")}${plain(`, in attempt ${attempt}: ${cause}${placeOf(failure)}`)}`,
    ...indent([
      plain(message),
      ...(traceback?.split("\n").map((line) => `| ${programOutput(line)}`) ?? []),
      ...(secondary ? ["It had lost a peer, and no rank's log shows why that one went."] : []),
    ]),
  ];
}

function attemptLines({ attempts, attempt: present, state }: Explanation): string[] {
  const lines = attempts.map((each) => {
    const detail = gistOf(each);
    return plain(`${each.attempt}: ${ago(each.time)} ago, ${each.cause}${placeOf(each)}: ${detail}`);
  });
  const hasPresent = attempts.at(-1)?.attempt !== present;
  return ["Attempts:", ...indent([...lines, ...(hasPresent ? [plain(`${present}: ${state}`)] : [])])];
}

function estimate(row: Summary): string[] {
  const { startsAt, unknown } = row.start ?? {};
  if (startsAt) return [`estimated start: ${startsIn(row)}, at ${startsAt}`];
  return unknown ? [plain(`estimated start: unknown, since ${unknown}`)] : [];
}

function figures({ position, waiting, queue, groups }: GpuWhy): string[] {
  const limit = queue?.limit === undefined ? "no limit" : `limit ${queue.limit}`;
  const lines = [
    position && `place ${position} of ${waiting} waiting`,
    queue && `queue ${queue.name} holds ${rounded(queue.used)} GPUs (guaranteed ${queue.guaranteed}, ${limit})`,
    ...groups
      .filter(({ count, granted }) => granted < count)
      .map(({ name, count, gpusPerPod, bestNode: best, cordoned }) => {
        const free =
          best && `${rounded(best.freeGpus)} GPUs, ${rounded(best.freeCpu)} CPUs and ${best.freeMemoryMiB} MiB free`;
        return `${name} wants ${count} × ${rounded(gpusPerPod)} GPUs; ${best ? `the best node, ${best.name}, has ${free}` : "no node suits it"}${cordoned ? `; cordoned, with room: ${cordoned.join(", ")}` : ""}`;
      }),
  ];
  return lines.filter((line) => typeof line === "string").map(plain);
}

function podProblemLines({ name, node, reason, message, log = [] }: PodWithProblem): string[] {
  return [
    plain(`pod/${name}${node ? ` on ${node}` : ""}: ${reason}: ${message}`),
    ...indent(log.map((line) => paint("dim", `| ${programOutput(line.trimEnd())}`))),
  ];
}

function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
