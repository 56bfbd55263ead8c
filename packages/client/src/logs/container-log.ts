import type { IncomingMessage } from "node:http";
import { backoff, isForbidden, isNotFound, type Kube, pause } from "@remuda/core/kube";
import { messageOf, Pod } from "@remuda/core/resources";
import type { Notify } from "../reading.ts";
import type { ContainerRun } from "./runs.ts";

export interface LogLine {
  workload: string;
  replica: string;
  attempt: number;
  /** RFC 3339 with nine decimals, so that text order is time order. */
  time: string;
  /** As the program wrote it, control characters included. */
  text: string;
}

/** The longest timer that Node keeps. */
const NO_LIMIT_MS = 2 ** 31 - 1;
/** A program that never ends its line must not fill the memory. */
const LONGEST_LINE = 2 ** 20;
const STAMPED = /^(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) /;

interface Reading {
  follow?: boolean;
  tailLines?: number | undefined;
  sinceTime?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** The lines of one request for a log. */
export async function* readLog(
  kube: Kube,
  run: ContainerRun,
  { signal, ...query }: Reading,
): AsyncGenerator<LogLine, undefined> {
  const { pod, container, previous, workload, name: replica, attempt } = run;
  // Node throws where nobody can catch it if a request is aborted once its response has arrived in full.
  const opening = new AbortController();
  let response: IncomingMessage | undefined;
  const stop = (): unknown => (response ? response.destroy() : opening.abort());
  signal?.throwIfAborted();
  signal?.addEventListener("abort", stop);
  try {
    response = await kube.transport.open({
      method: "GET",
      path: `${kube.client(Pod).path(pod.metadata)}/log`,
      query: { ...query, container, previous, timestamps: true },
      timeoutMs: NO_LIMIT_MS,
      signal: opening.signal,
    });
    let time = "";
    for await (const line of linesOf(response)) {
      const stamp = STAMPED.exec(line);
      time = stamp?.[1] ?? time;
      yield { workload, replica, attempt, time, text: line.slice(stamp?.[0].length) };
    }
    signal?.throwIfAborted();
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}

/** Unlike readline, it takes no carriage return for the end of a line: a progress bar is one line. */
async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let partial = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines = (partial + String(chunk)).split("\n");
    partial = (lines.at(-1)?.length ?? 0) < LONGEST_LINE ? (lines.pop() ?? "") : "";
    yield* lines;
  }
  if (partial) yield partial;
}

interface Following {
  tail: number | undefined;
  /** Once this aborts, what has been written so far is read, and no more. */
  finish: AbortSignal;
  signal: AbortSignal;
  notify: Notify;
}

/** Each line of a run once, until the container ends. A connection that a proxy or an outage cuts is made again. */
export async function* followLog(kube: Kube, run: ContainerRun, following: Following): AsyncGenerator<LogLine> {
  const { tail, finish, signal, notify } = following;
  const last = { time: "", lines: 0 };
  let present: ContainerRun | undefined = run;
  for (let failures = 0; present && !signal.aborted; ) {
    const follow = present.running && !finish.aborted;
    const repeated = { ...last };
    const from = last.time ? { sinceTime: last.time.replace(/\.\d+/, "") } : { tailLines: tail };
    try {
      for await (const line of readLog(kube, present, { ...from, follow, signal: follow ? finish : signal })) {
        if (line.time < repeated.time || (line.time === repeated.time && repeated.lines-- > 0)) continue;
        repeated.time = "";
        if (line.time >= last.time)
          Object.assign(last, { time: line.time, lines: line.time === last.time ? last.lines + 1 : 1 });
        yield line;
      }
      if (!follow) return;
      failures = 0;
    } catch (error) {
      if (isForbidden(error)) throw error;
      if (isNotFound(error) || signal.aborted) return;
      const isExpected = follow && finish.aborted;
      if (!isExpected && failures++ === 0)
        notify(`Could not read the log of pod/${run.pod.metadata.name}: ${messageOf(error)}`);
      if (!follow) return;
    }
    await pause(backoff(failures + 1, 500, 5000), finish);
    present = await reread(kube, run).catch(() => present);
  }
}

/** The run as it is now, or undefined if its log has gone. */
async function reread(kube: Kube, run: ContainerRun): Promise<ContainerRun | undefined> {
  const pod = await kube.client(Pod).get(run.pod.metadata);
  const status = pod?.status?.containerStatuses?.find(({ name }) => name === run.container);
  if (!status || pod?.metadata.uid !== run.pod.metadata.uid || status.restartCount > run.restartCount + 1)
    return undefined;
  const previous = status.restartCount > run.restartCount;
  return { ...run, previous, running: !previous && Boolean(status.state?.running) };
}
