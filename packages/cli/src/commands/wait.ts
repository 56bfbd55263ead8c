import { hasEnded, summaryOf, waitFor } from "@remuda/client";
import { exitAs } from "../follow/exit.ts";
import { statusPrinter } from "../follow/status.ts";
import { note } from "../output/print.ts";
import type { Session } from "../session.ts";

const STATE = { running: "Running", suspended: "Suspended" };
/** That of `timeout`. */
const TIMED_OUT = 124;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export async function wait(
  session: Session,
  name: string,
  options: { for?: keyof typeof STATE; timeout?: number },
): Promise<void> {
  const target = await session.target(name);
  const state = options.for && STATE[options.for];
  const ms = (options.timeout ?? Infinity) * 1000;
  const signal = ms <= LONGEST_TIMER_MS ? AbortSignal.timeout(Math.ceil(ms)) : new AbortController().signal;
  const isThere = target.workloads.every((each) => hasEnded(each) || summaryOf(each).state === state);
  const last = isThere ? target.workloads : await waitFor(session.kube, target, state, { signal, notify: note });
  if (last) {
    statusPrinter(target)(last, undefined);
    return exitAs(session, target, last);
  }
  note(`Gave up waiting for ${target.label}.`);
  process.exitCode = TIMED_OUT;
}
