import { NameTaken } from "@remuda/core/apply";
import { type Problem, problemOf } from "@remuda/core/controller";
import { ApiError, isTransient } from "@remuda/core/kube";
import { InvalidSpec, type JobSetSpec, sameJson, type TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import { fieldOf, type Outline, outlineOf } from "../plan/outline.ts";
import { type Plan, planOf } from "../plan/plan.ts";
import { fromJobSet, haveSameJobs, isFromJobSet } from "../runtime/from-jobset.ts";
import type { RuntimeRegistry } from "../runtime/registry.ts";
import type { Snapshots } from "../runtime/snapshots.ts";

/** Why no Job can be made now. With `retry`, it may pass without any change that would wake the job. */
export interface Obstacle extends Problem {
  retry?: boolean;
}

/** A job that is refused may still have an outline, by which the Jobs that it already has are followed to their end. */
export type Planned =
  | { plan: Plan; outline: Outline; obstacle?: undefined }
  | { plan?: undefined; outline?: Outline | undefined; obstacle: Obstacle };

interface Known {
  runtime: TrainingRuntime;
  generation: number | undefined;
  planned: Planned;
}

/** What the API server answers to a Job whose template is wrong. */
const TEMPLATE_REFUSALS = ["Invalid", "BadRequest", "InvalidSpec"];

/** The plan of each unfinished job, made from its snapshot once for each version of its spec. */
export class Plans {
  private readonly known = new Map<string, Known>();

  constructor(
    private readonly registry: RuntimeRegistry,
    private readonly snapshots: Snapshots,
  ) {}

  async of(job: TrainJob): Promise<Planned> {
    const { uid, generation } = job.metadata;
    try {
      const known = this.known.get(uid);
      const runtime = await this.mended(job, known?.runtime ?? (await this.stored(job)));
      if (runtime && isFromJobSet(runtime)) return this.followed(job, runtime);
      if (known && known.runtime === runtime && known.generation === generation) return known.planned;

      const live = runtime ?? this.live(job);
      if (!live) return { obstacle: missing(job) };
      const planned = tryPlan(job, live);
      // No snapshot is taken of a runtime that the job is refused with, so that mending the runtime helps.
      if (!runtime && !planned.plan) return planned;
      const taken = runtime ?? (await this.snapshots.take(job, live));
      const final = { runtime: taken, generation, planned: taken === live ? planned : tryPlan(job, taken) };
      this.known.set(uid, final);
      return final.planned;
    } catch (error) {
      // An outage says nothing about the job, which must not lose its place in a queue over it.
      if (isTransient(error) || (error instanceof ApiError && error.code >= 500)) throw error;
      return { obstacle: { ...problemOf(error), retry: true } };
    }
  }

  /** Keeps the JobSet's spec for a job that is being adopted, unless Trainer took a snapshot. */
  async inherit(job: TrainJob, spec: JobSetSpec): Promise<void> {
    await this.snapshots.take(job, fromJobSet(job, spec)).catch((error: unknown) => {
      // `of` reports a snapshot that cannot be used.
      if (!(error instanceof InvalidSpec || error instanceof NameTaken)) throw error;
    });
  }

  forget({ metadata }: TrainJob): void {
    this.known.delete(metadata.uid);
  }

  /** A job with no status is nearly always new, and `take` finds the snapshot of one that is not. */
  private async stored(job: TrainJob): Promise<TrainingRuntime | undefined> {
    return job.status ? this.snapshots.read(job) : undefined;
  }

  /** A snapshot from which no Job could ever be made gives way to a runtime that suits the job. */
  private async mended(job: TrainJob, snapshot: TrainingRuntime | undefined): Promise<TrainingRuntime | undefined> {
    const { startTime, attempt, lifecycle } = job.status ?? {};
    const wasRefused = !startTime && !attempt && TEMPLATE_REFUSALS.includes(lifecycle?.reason ?? "");
    if (!snapshot || !(wasRefused || isFromJobSet(snapshot))) return snapshot;
    const live = this.live(job);
    const suits = live && (isFromJobSet(snapshot) ? haveSameJobs(live, snapshot) : !sameJson(live.spec, snapshot.spec));
    if (!suits || !tryPlan(job, live).plan) return snapshot;
    await this.snapshots.retake(job, live);
    return live;
  }

  /** An adopted job gets no Job from a runtime that has other groups by now: it would run beside those that exist. */
  private followed(job: TrainJob, jobSet: TrainingRuntime): Planned {
    const { outline } = tryPlan(job, jobSet);
    const live = this.live(job);
    if (!live) return { outline, obstacle: missing(job) };
    const message = `${fieldOf(live, "spec.template.spec.replicatedJobs")}: the names or replicas are not those that the job began with, so it gets no new Job`;
    const refusal = haveSameJobs(live, jobSet) ? tryPlan(job, live).obstacle : undefined;
    return { outline, obstacle: refusal ?? { reason: "RuntimeChanged", message } };
  }

  private live(job: TrainJob): TrainingRuntime | undefined {
    const place = this.registry.locate(job);
    const runtime = place?.runtimes.cache.get(place.ref);
    const fault = runtime && place?.runtimes.cache.faultOf(runtime);
    if (fault) throw new InvalidSpec(fieldOf(runtime, fault.field), fault.problem);
    return runtime;
  }
}

function missing({ metadata, spec: { runtimeRef } }: TrainJob): Obstacle {
  const where = runtimeRef.kind === "TrainingRuntime" ? ` in namespace ${metadata.namespace}` : "";
  const message = `waiting for ${runtimeRef.kind} ${runtimeRef.name}, which does not exist${where}`;
  return { reason: "RuntimeNotFound", message };
}

function tryPlan(job: TrainJob, runtime: TrainingRuntime): Planned {
  let outline: Outline | undefined;
  try {
    outline = outlineOf(runtime);
    const plan = planOf(job, outline);
    return { plan, outline: plan };
  } catch (error) {
    if (!(error instanceof InvalidSpec)) throw error;
    return { outline, obstacle: problemOf(error) };
  }
}
