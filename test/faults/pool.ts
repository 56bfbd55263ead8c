import { afterAll, expect } from "vitest";
import { Rig, type RigOptions } from "./rig/rig.ts";
import { type EndStates, play, type Schedule } from "./schedule.ts";

const ended = (phase: string | undefined, podsMade: number, rest = {}) => ({
  phase,
  restarts: 0,
  preemptions: 0,
  podsMade,
  podsLive: 0,
  ...rest,
});

const passed = ended("Running, and gone", 1);

const running = ended("Running", 1, { podsLive: 1 });
/** A Job has no lifecycle of its own. */
const plainJob = ended(undefined, 2);
const evicted = ended("Queued", 1, { preemptions: 1 });

/** How each story ends. A run without faults is held to this too. */
const END_STATES: EndStates = {
  cluster: [ended("Running", 5, { podsLive: 2 })],
  posted: [ended("Succeeded", 3, { timesRun: 1 })],
  submitted: [ended("Succeeded", 4, { timesRun: 1 })],
  serve: [ended("Running", 4, { podsLive: 2 })],
  train: [ended("Succeeded", 4, { restarts: 1 })],
  elastic: [ended("Succeeded, and gone", 4, { restarts: 1 })],
  preempted: [ended("Succeeded", 4, { preemptions: 1 }), ended("Succeeded", 2)],
  admitted: [ended("Running", 2, { podsLive: 2, nodes: ["strict-a", "strict-b"] })],
  edited: [ended("Running", 3, { podsLive: 3, bound: 2 })],
  reclaimed: [ended("Running, and gone", 3), ended("Running", 2, { podsLive: 2 })],
  shrunk: [ended("Running", 5, { podsLive: 4 }), ended("Running, and gone", 2)],
  held: [passed, running, passed, passed, passed],
  hopeless: [running, running, evicted],
  stuck: [ended("Running", 2, { podsLive: 1, preemptions: 1 }), evicted, running],
  submitter: [ended("Succeeded", 3), running],
  replugged: [running, running],
  plain: [plainJob, plainJob],
  dra: [plainJob, plainJob],
  jobset: [ended("Succeeded", 4, { restarts: 1, records: 1, hasLog: true })],
  fair: [passed, running, passed, passed],
  timed: [ended("Failed", 2, { reason: "TimeLimitExceeded" })],
  quarantined: [running, running],
  rivals: [ended("Running", 7, { podsLive: 5 }), ended("Running", 10, { podsLive: 5 })],
};

let starting: Promise<unknown> = Promise.resolve();

/** One at a time, since a start takes the CPU that running schedules need to keep their leases. */
export function startRig(options: RigOptions) {
  const rig = starting.then(() => Rig.start(options));
  starting = rig.catch(() => undefined);
  return rig;
}

/** Rigs for the tests of one file. One that has kept every promise is used again. */
export function useRigs() {
  const idle: Rig[] = [];
  afterAll(() => Promise.all(idle.map((rig) => rig.stop())));

  /** Fails unless every promise held. Gives whether the faults struck. */
  return async function expectSurvival(schedule: Schedule) {
    const { natsServers = 1, together = false } = schedule.needs ?? {};
    const at = idle.findIndex(({ options }) => options.natsServers === natsServers && options.together === together);
    // An idle rig costs CPU too, so one of another sort makes way.
    if (at < 0) await idle.shift()?.stop();
    const rig = at < 0 ? await startRig({ natsServers, together }) : idle.splice(at, 1)[0]!;
    const { violations, struck, run } = await play(rig, schedule, END_STATES);
    if (violations.length > 0) console.log(`${schedule.name}\n${run.account()}\nVIOLATED: ${violations.join("\n")}`);
    if (violations.length === 0) idle.push(rig);
    else await rig.stop();
    expect(violations.join("\n"), schedule.name).toBe("");
    return struck;
  };
}
