import { isDeepStrictEqual } from "node:util";
import { pause } from "@remuda/core/kube";
import { Dice } from "./rig/dice.ts";
import type { Rig, RigOptions } from "./rig/rig.ts";
import { Run } from "./rig/run.ts";
import { STORIES, type StoryName } from "./stories.ts";

/** Does its harm and undoes it. `storiesEnded` aborts when there is nothing left to disturb. False means it never struck. */
export type Fault = (run: Run, dice: Dice, storiesEnded: AbortSignal) => Promise<boolean | void>;

export interface Schedule {
  /** With the code, it decides all that is injected. */
  name: string;
  stories: readonly StoryName[];
  /** The rig that it needs. */
  needs?: Pick<RigOptions, "natsServers" | "together">;
  /** Each starts once the services have sent so many writes. */
  faults: { fault: Fault; afterWrites?: number }[];
}

/** A dead leader's lease, and the start of its successor on a busy machine. */
const LONGEST_DELAY_SECONDS = 15;

export type EndStates = Partial<Record<StoryName, unknown>>;

/** Plays a schedule and checks every promise. After a violation the rig is not fit for another. */
export async function play(rig: Rig, { name, stories, faults }: Schedule, baseline?: EndStates) {
  const run = new Run(rig);
  if (faults.length > 0) run.lateSeconds = LONGEST_DELAY_SECONDS;
  const dice = new Dice(name);
  const storiesEnded = new AbortController();
  const injecting = faults.map(({ fault, afterWrites = 0 }) => {
    const own = dice.fork();
    return run.attempt(async () => {
      while (run.writes.length < afterWrites && !storiesEnded.signal.aborted) await pause(5);
      return fault(run, own, storiesEnded.signal);
    });
  });
  const told = stories.map((story) => {
    const first = run.stages.length;
    const ending = run.attempt(() => STORIES[story](run));
    return { story, ending, stages: run.stages.slice(first) };
  });
  const extras = await Promise.all(told.map(({ ending }) => ending));
  storiesEnded.abort();
  const struck = (await Promise.all(injecting)).every((result) => result !== false);
  await run.attempt(() => run.settle());

  const endStates: EndStates = {};
  for (const [i, { story, stages }] of told.entries()) {
    endStates[story] = stages.map(({ endState }) => ({ ...endState, ...extras[i] }));
    if (baseline && !run.signal.aborted && !isDeepStrictEqual(endStates[story], baseline[story])) {
      run.violate(
        `${story} ended as ${JSON.stringify(endStates[story])}, and without faults as ${JSON.stringify(baseline[story])}`,
      );
    }
  }
  await run.attempt(() => run.checkLedger());
  await run.attempt(() => run.clear());
  await run.attempt(() => run.checkEvents());
  await run.attempt(() => run.checkUsage());
  run.end();
  return { violations: [...run.violations], endStates, struck, run };
}
