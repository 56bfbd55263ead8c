import { setImmediate as nextTurn } from "node:timers/promises";
import { findTarget, followLogs, hasEnded, type LogLine, label, programOutput, readLogs } from "@remuda/client";
import type { Kube } from "@remuda/core/kube";
import { attemptNumber, type KubeObject, lifecycleOf } from "@remuda/core/resources";
import { z } from "zod";
import { failureOf } from "../failure.ts";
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

/** Sends what `remuda logs -f` prints, in batches. */
export async function streamLog(kube: Kube, params: unknown, send: Send, signal: AbortSignal): Promise<void> {
  let batch: LogBatch = { lines: [], notes: [], done: false };
  let characters = 0;

  async function flush(): Promise<void> {
    const due = batch;
    if (due.lines.length + due.notes.length === 0 && !due.done) return;
    [batch, characters] = [{ lines: [], notes: [], done: false }, 0];
    await send({ type: "log", ...due });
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

  const timer = setInterval(() => void flush(), BATCH.ms);
  try {
    const { namespace, kind, name, ...filter } = logParams.parse(params);
    const target = await findTarget(kube, namespace, label(kind, name));
    const isOver = (each: KubeObject): boolean =>
      hasEnded(each) || attemptNumber(lifecycleOf(each)) > (filter.attempt ?? Infinity);
    if (!target.workloads.every(isOver)) {
      await followLogs(kube, target, filter, { signal, notify, line, state: () => undefined });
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
    clearInterval(timer);
  }
}
