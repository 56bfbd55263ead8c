import { type Child, kept } from "@remuda/core/apply";
import { type Controller, type Factory, type Generated, type Problem, problemOf } from "@remuda/core/controller";
import type { Client, Recorder } from "@remuda/core/kube";
import {
  Event,
  GpuClaim,
  InvalidSpec,
  Job,
  keyOf,
  type Pod,
  type Standing,
  type TrainJob,
  type TrainJobStatus,
  timestamp,
} from "@remuda/core/resources";
import { type Booking, Gangs } from "@remuda/core/workload";
import { dueJobs, rehearse } from "./due-jobs.ts";
import { gangGroup, gangOf } from "./gang.ts";
import { counted, deadlineOf, interrupted, resumeTimeOf } from "./next-step.ts";
import type { Obstacle, Planned } from "./plans.ts";
import { isOver, type Progress, progressOf } from "./progress.ts";
import { shortOfPods, whyRefused } from "./refused-pods.ts";
import { standingOf } from "./standing.ts";
import { withStanding } from "./status.ts";
import type { Support } from "./support.ts";
import { BY_TRAIN_JOB, lookAgain, wakeAt, wakeForPods } from "./wake.ts";

/** How long a Job may lack pods before its Events are read. */
const PATIENCE_MS = 2000;

/** Where a job stands with its GpuQueue. */
interface Cards {
  booking?: Booking;
  /** The claim, for as long as the job wants one. */
  children: readonly Child[];
  /** It has a phase while the job must have no pods. */
  standing: Partial<Standing>;
  /** Whether Jobs exist that run on the claim. */
  started: boolean;
  obstacle?: Obstacle | undefined;
}

/** Keeps each job's present attempt going: makes the Jobs that are due, and deletes those of other attempts. */
export class Attempts {
  private readonly trainJobs: Controller<TrainJob>;
  private readonly jobs: Controller<Job>;
  private readonly pods: Controller<Pod>;
  private readonly events: Client<Event>;
  private readonly gangs: Gangs;

  constructor(
    factory: Factory,
    private readonly support: Support,
    private readonly recorder: Recorder,
  ) {
    this.trainJobs = factory.training.trainJob;
    this.jobs = factory.batch.job;
    this.pods = factory.core.pod;
    this.events = factory.kube.client(Event);
    this.gangs = new Gangs(factory);
    wakeForPods(this.trainJobs, this.pods);
  }

  progress(job: TrainJob, { outline }: Planned): Progress {
    const pods = this.pods.cache.getByIndex(BY_TRAIN_JOB, keyOf(job.metadata));
    return progressOf(job, outline?.groups ?? [], { jobs: this.jobs.cache.ownedBy(job), pods });
  }

  async run(job: TrainJob, planned: Planned, progress: Progress, now: Date): Promise<Generated<TrainJob>> {
    const { plan } = planned;
    for (const { reason, message } of plan?.warnings ?? []) this.recorder.warning(job, reason, message);
    wakeAt(this.trainJobs, job, deadlineOf(job));

    let cards = await this.cards(job, planned, progress);
    if (cards.started && cards.standing.phase) {
      return { status: interrupted(job, progress, { phase: "Queued", ...cards.standing }, now) };
    }

    let obstacle = cards.obstacle;
    if (plan && !obstacle) {
      const isFirst = !job.status?.startTime && progress.jobs.length === 0 && !cards.booking?.claim;
      const mayWait = plan.groups.length > 1 || cards.children.length > 0;
      if (isFirst && mayWait) obstacle = await rehearse(this.jobs.client, job, plan, cards.booking);
      obstacle ??= await this.support.provide(job, plan, progress);
    }
    // A job that could not use cards does not ask for them. One that is in the queue already keeps its place.
    if (obstacle && !this.gangs.claimOf(job)) cards = { children: [], standing: {}, started: cards.started };

    const mayCreate = plan && !obstacle && progress.leftovers.length === 0;
    const children = [
      ...cards.children,
      ...progress.jobs.map((each) => kept(Job, each)),
      ...(mayCreate ? progress.groups.flatMap((group) => dueJobs(job, plan, group, cards.booking)) : []),
    ];
    obstacle ??= await this.refusedPods(job, progress, now);
    if (obstacle?.retry) lookAgain(this.trainJobs, job, job.status?.lifecycle?.since);
    if (obstacle) this.recorder.warning(job, obstacle.reason, obstacle.message);

    const status = (refusal: Problem | undefined): TrainJobStatus => {
      if (refusal) this.recorder.warning(job, "TrainJobResourcesCreationFailed", refusal.message);
      return statusOf(job, this.progress(job, planned), cards.standing, obstacle ?? refusal, now);
    };
    return { children, status };
  }

  private async cards(job: TrainJob, planned: Planned, progress: Progress): Promise<Cards> {
    let obstacle = planned.obstacle;
    if (job.spec.suspend) return { children: [], standing: {}, started: false, obstacle };
    const claim = this.gangs.claimOf(job);
    try {
      if (planned.plan) {
        const gang = gangOf(job, progress, claim);
        const started = gang.some(({ jobs }) => jobs.length > 0);
        const booking = await this.gangs.book(job, gang.map(gangGroup), { started });
        return { booking, children: booking.children, standing: booking.standing, started };
      }
    } catch (error) {
      if (!(error instanceof InvalidSpec)) throw error;
      obstacle = problemOf(error);
    }

    // A job that has become invalid keeps the cards that its pods use, and gives them up when it is told to.
    const started = progress.jobs.some((each) => !isOver(each));
    if (!claim || !started) return { children: [], standing: {}, started, obstacle };
    const { phase, queue, gpus, reason, message } = claim.status?.lifecycle ?? {};
    const standing: Cards["standing"] =
      phase === "Admitted" ? { queue, gpus } : { phase: "Queued", queue, reason, message };
    return { children: [kept(GpuClaim, claim)], standing, started, obstacle };
  }

  private async refusedPods(job: TrainJob, progress: Progress, now: Date): Promise<Obstacle | undefined> {
    const short = shortOfPods(progress);
    if (!short) return undefined;
    lookAgain(this.trainJobs, job, short.status?.startTime);
    const waited = now.getTime() - Date.parse(short.status?.startTime ?? "");
    return waited < PATIENCE_MS ? undefined : whyRefused(this.events, short);
  }
}

function statusOf(
  job: TrainJob,
  progress: Progress,
  cards: Partial<Standing>,
  problem: Problem | undefined,
  now: Date,
): TrainJobStatus {
  const running = progress.jobs.some(({ spec }) => !spec.suspend);
  const status = {
    ...counted(job.status, progress),
    startTime: job.status?.startTime ?? (running ? timestamp(now) : undefined),
    resumeTime: resumeTimeOf(job),
  };
  const words = problem && { reason: problem.reason, message: problem.message };
  return withStanding(status, { ...standingOf(job, progress), ...cards, ...words }, now);
}
