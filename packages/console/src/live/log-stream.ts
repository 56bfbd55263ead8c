import { setImmediate as nextTurn } from "node:timers/promises";
import { canI, findTarget, followLogs, hasEnded, type LogLine, label, programOutput, readLogs } from "@remuda/client";
import { type Kube, pause } from "@remuda/core/kube";
import { attemptNumber, type KubeObject, lifecycleOf, Pod } from "@remuda/core/resources";
import { z } from "zod";
import { failureOf, Refusal } from "../failure.ts";
import type { LogBatch } from "../protocol.ts";
import { workloadRef } from "../views/view.ts";
import type { Send } from "./keep-current.ts";

const logParams = workloadRef.extend({
  rank: z.string().optional(),
  attempt: z.int().min(1).optional(),
  tail: z.int().min(0).optional(),
});
export type LogParams = z.input<typeof logParams>;

const BATCH = { lines: 2000, characters: 2 ** 19, ms: 100 };
const LONGEST_LINE = 10_000;
const RECHECK_MS = 30_000;

/** Sends what `remuda logs -f` prints, in batches. */
export async function streamLog(kube: Kube, params: unknown, send: Send, signal: AbortSignal): Promise<void> {
  let batch: LogBatch = { lines: [], notes: [], done: false };
  let characters = 0;
  let sending = 0;
  const ended = new AbortController();

  async function flush(): Promise<void> {
    const due = batch;
    if (due.lines.length + due.notes.length === 0 && !due.done) return;
    [batch, characters] = [{ lines: [], notes: [], done: false }, 0];
    sending++;
    await send({ type: "log", ...due });
    sending--;
    // A long log must not keep other pages waiting.
    await nextTurn();
  }
  function line({ time, replica, text }: LogLine): Promise<void> | undefined {
    const shown = programOutput(text);
    const cut = shown.length > LONGEST_LINE ? `${shown.slice(0, LONGEST_LINE)}… (cut)` : shown;
    batch.lines.push([Date.parse(time) || 0, replica, cut]);
    characters += cut.length;
    return batch.lines.length >= BATCH.lines || characters >= BATCH.characters ? flush() : undefined;
  }
  const notify = (note: string): void => void batch.notes.push(note);

  // While the page is not reading, the batch fills up, and then the log waits.
  const timer = setInterval(() => sending === 0 && void flush(), BATCH.ms);
  try {
    const { namespace, kind, name, ...filter } = logParams.parse(params);
    const target = await findTarget(kube, namespace, label(kind, name));
    const isOver = (each: KubeObject): boolean =>
      hasEnded(each) || attemptNumber(lifecycleOf(each)) > (filter.attempt ?? Infinity);
    if (!target.workloads.every(isOver)) {
      const following = AbortSignal.any([signal, ended.signal]);
      await Promise.race([
        followLogs(kube, target, filter, { signal: following, notify, line, state: () => undefined }),
        keepCheckingRight(kube, namespace, following),
      ]);
    } else {
      for await (const each of readLogs(kube, target, filter, notify)) {
        if (signal.aborted) return;
        await line(each);
      }
    }
    batch.done = true;
    await flush();
  } catch (error) {
    await flush();
    await send({ type: "failure", failure: failureOf(error) });
  } finally {
    ended.abort();
    clearInterval(timer);
  }
}

/** The API server checks a right only when a log is opened. This throws once the right has been taken away. */
async function keepCheckingRight(kube: Kube, namespace: string, signal: AbortSignal): Promise<void> {
  for (await pause(RECHECK_MS, signal); !signal.aborted; await pause(RECHECK_MS, signal)) {
    // An outage is no refusal, and the log's own reader reports it.
    if (!(await canI(kube, "get", Pod, namespace, "log").catch(() => true)))
      throw new Refusal("forbidden", `you may not read the logs of pods in namespace ${namespace}`);
  }
}
