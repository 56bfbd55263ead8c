import { LoopTimer } from "@remuda/core/controller";
import { pause } from "@remuda/core/kube";
import { failureOf } from "../failure.ts";
import type { Answer } from "../protocol.ts";
import type { Context, View } from "../views/view.ts";
import { Changes } from "./changes.ts";
import type { WatchedList } from "./watched-list.ts";
import { WatchingKube } from "./watching-kube.ts";

const REST_MS = { least: 100, most: 500 };
const AFTER_FAILURE_MS = 2000;

/** Resolves once the answer has left, so that a slow page holds back only its own work. */
export type Send = (answer: Answer) => Promise<void>;

/** Reads a view again whenever a list that it read has changed, and sends what differs, until the signal aborts. */
export async function keepCurrent(
  view: View,
  params: unknown,
  { viewer, options }: Omit<Context, "kube">,
  send: Send,
  signal: AbortSignal,
): Promise<void> {
  const timer = new LoopTimer();
  let changes = new Changes();
  const followed = new Set<WatchedList>();

  function unfollowBut(kept: ReadonlySet<WatchedList>): void {
    for (const list of followed) {
      if (kept.has(list)) continue;
      list.listeners.delete(timer.fire);
      followed.delete(list);
    }
  }

  while (!signal.aborted) {
    const began = performance.now();
    const read = new Set<WatchedList>();
    const kube = new WatchingKube(viewer.kube, viewer.lists, (list) => {
      // A query that has failed may still have reads under way.
      if (signal.aborted) return;
      for (const set of [read, followed]) set.add(list);
      list.listeners.add(timer.fire);
    });
    try {
      const update = changes.since(await view.read({ viewer, options, kube }, view.params.parse(params)));
      if (update) await send({ type: "update", ...update });
    } catch (error) {
      changes = new Changes();
      timer.fireAt(Date.now() + AFTER_FAILURE_MS);
      await send({ type: "failure", failure: failureOf(error) });
    }
    unfollowBut(read);
    await pause(Math.min(Math.max(2 * (performance.now() - began), REST_MS.least), REST_MS.most), signal);
    await timer.wait(Date.now() + (view.everyMs ?? Infinity), signal);
  }
  unfollowBut(new Set());
}
