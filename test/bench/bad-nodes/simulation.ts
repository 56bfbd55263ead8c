// A cluster in virtual time, in which the service's own `Suspicion` sets nodes aside. All else is a model.
import { mostSetAside, Suspicion } from "../../../services/gpu/src/health/suspicion.ts";

export interface Model {
  nodes: number;
  badNodes: number;
  days: number;
  /** The mean busy time until a node kills its job. */
  hoursToFailure: { good: number; bad: number };
  quarantinePercent: number;
  seed: number;
}

export const MODEL = {
  nodes: 1000,
  badNodes: 10,
  days: 30,
  hoursToFailure: { good: 24_000, bad: 8 },
  quarantinePercent: 5,
};

const USERS = 200;
const BUSY = 0.9;
const RETRIES = 3;
const LARGE = 16;

interface Job {
  id: number;
  user: number;
  size: number;
  hoursLeft: number;
  isBroken: boolean;
  failedOn: number[];
}

interface Run {
  job: Job;
  nodes: number[];
  hours: number;
  endsAt: number;
  failsOn: number | undefined;
}

function randomFrom(seed: number) {
  let state = (seed * 2_654_435_761 + 1) % 2_147_483_647;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}

export function simulate(model: Model) {
  const random = randomFrom(model.seed);
  const below = (count: number) => Math.floor(random() * count);
  const exponential = (mean: number) => -mean * Math.log(random());
  const bad = new Set<number>();
  while (bad.size < model.badNodes) bad.add(below(model.nodes));
  // Most users have some programs that are broken, and one in fifty has no other.
  const brokenShare = Array.from({ length: USERS }, () => (random() < 0.02 ? 1 : 0.3 * random()));

  let made = 0;
  function newJob(): Job {
    const [user, kind] = [below(USERS), random()];
    const size = kind < 0.75 ? 1 : kind < 0.95 ? 2 ** (1 + below(3)) : LARGE * 2 ** below(4);
    const hoursLeft = exponential(size < LARGE ? 3 : 12);
    return { id: made++, user, size, hoursLeft, isBroken: random() < brokenShare[user]!, failedOn: [] };
  }

  const suspicion = new Suspicion();
  const aside = new Set<number>();
  const taken = new Set<number>();
  const waiting: Job[] = [];
  const running: Run[] = [];
  const large = { attempts: 0, failed: 0, ofSoundPrograms: 0, failedOfSoundPrograms: 0 };
  let now = 0;

  /** On the first free nodes, so that short jobs and their failures gather on a few, as they do under bin packing. */
  function start(job: Job) {
    const nodes: number[] = [];
    for (let node = 0; node < model.nodes && nodes.length < job.size; node++)
      if (!taken.has(node) && !aside.has(node) && !job.failedOn.includes(node)) nodes.push(node);
    if (nodes.length < job.size) return false;

    let end: Pick<Run, "hours" | "failsOn"> = job.isBroken
      ? { hours: Math.min(exponential(0.2), job.hoursLeft), failsOn: nodes[random() < 0.5 ? 0 : below(nodes.length)] }
      : { hours: job.hoursLeft, failsOn: undefined };
    suspicion.started(String(job.user));
    for (const node of nodes) {
      taken.add(node);
      suspicion.ranOn(String(node));
      const hours = exponential(model.hoursToFailure[bad.has(node) ? "bad" : "good"]);
      if (hours < end.hours) end = { hours, failsOn: node };
    }
    running.push({ job, nodes, ...end, endsAt: now + end.hours });
    return true;
  }

  function finish({ job, nodes, hours, failsOn }: Run) {
    for (const node of nodes) taken.delete(node);
    if (job.size >= LARGE) {
      const failed = Number(failsOn !== undefined);
      large.attempts++;
      large.failed += failed;
      large.ofSoundPrograms += Number(!job.isBroken);
      large.failedOfSoundPrograms += job.isBroken ? 0 : failed;
    }
    if (failsOn === undefined) return;

    // No failure says that it is the hardware's, which is the hardest case.
    const node = String(failsOn);
    suspicion.failed({
      node,
      nodes: nodes.length,
      rank: nodes.indexOf(failsOn),
      workload: String(job.id),
      user: String(job.user),
      cause: "Program",
    });
    if (suspicion.verdictOn(node) && aside.size < mostSetAside(model.nodes, model.quarantinePercent))
      aside.add(failsOn);
    if (job.failedOn.push(failsOn) <= RETRIES)
      waiting.unshift({ ...job, hoursLeft: job.hoursLeft - (job.isBroken ? 0 : hours) });
  }

  while (now < 24 * model.days) {
    if (waiting.length === 0 && taken.size < BUSY * model.nodes) waiting.push(newJob());
    if (waiting[0] && start(waiting[0])) waiting.shift();
    else {
      const next = running.reduce((a, b) => (b.endsAt < a.endsAt ? b : a));
      running.splice(running.indexOf(next), 1);
      now = next.endsAt;
      finish(next);
    }
  }
  const badAside = [...aside].filter((node) => bad.has(node)).length;
  return { ...large, jobs: made, badAside, goodAside: aside.size - badAside };
}

/** The same seeds with and without quarantine. */
export function compare(seeds: number, model: Omit<Model, "seed"> = MODEL) {
  const arm = (quarantinePercent: number) => {
    const results = Array.from({ length: seeds }, (_, seed) => simulate({ ...model, quarantinePercent, seed }));
    const total = (figure: keyof (typeof results)[number]) => results.reduce((sum, each) => sum + each[figure], 0);
    return {
      largeAttempts: total("attempts"),
      soundLargeFailurePercent: (100 * total("failedOfSoundPrograms")) / total("ofSoundPrograms"),
      allLargeFailurePercent: (100 * total("failed")) / total("attempts"),
      badSetAsidePercent: (100 * total("badAside")) / (seeds * model.badNodes),
      goodSetAsidePerThousand: (1000 * total("goodAside")) / (seeds * (model.nodes - model.badNodes)),
    };
  };
  return { without: arm(0), with: arm(model.quarantinePercent) };
}
