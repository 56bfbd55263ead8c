import { NameTaken } from "@remuda/core/apply";
import type { Factory } from "@remuda/core/controller";
import { ApiError, isTransient } from "@remuda/core/kube";
import {
  InvalidSpec,
  type JobSetSpec,
  orInvalid,
  sameJson,
  type TrainingRuntime,
  type TrainJob,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import type { Planned } from "../engine/engine.ts";
import { planOf } from "../plan/plan.ts";
import type { ProgressEndpoint } from "../progress/endpoint.ts";
import { fromJobSet, haveSameJobs, isFromJobSet } from "../runtime/from-jobset.ts";
import { RuntimeRegistry } from "../runtime/registry.ts";
import { Snapshots } from "../runtime/snapshots.ts";
import { progressEndpointToken } from "../settings.ts";
import { fieldOf, outlineOf } from "../template/outline.ts";
import { readClaimSpecs } from "./claim-specs.ts";
import { RuntimeChanged, RuntimeNotFound } from "./errors.ts";

interface Known {
  runtime: TrainingRuntime;
  generation: number | undefined;
  planned: Planned;
}

/** What the API server answers to a Job whose template is wrong. */
const BAD_TEMPLATE = ["Invalid", "BadRequest", "InvalidSpec"];

/** The plan of each unfinished job, made from its snapshot once for each version of its spec. */
@injectable()
export class Plans {
  private readonly known = new Map<string, Known>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(RuntimeRegistry) private readonly registry: RuntimeRegistry,
    @inject(Snapshots) private readonly snapshots: Snapshots,
    @inject(progressEndpointToken, { isOptional: true }) private readonly progress?: ProgressEndpoint,
  ) {}

  async of(job: TrainJob): Promise<Planned> {
    const { uid, generation } = job.metadata;
    try {
      const known = this.known.get(uid);
      const runtime = await this.usable(job, known?.runtime ?? (await this.stored(job)));
      if (runtime && isFromJobSet(runtime)) return await this.ofAdopted(job, runtime);
      if (known && known.runtime === runtime && known.generation === generation && !known.planned.retry)
        return known.planned;

      const live = runtime ?? this.live(job);
      if (!live) return { plan: new RuntimeNotFound(job) };
      const planned = await this.tryPlan(job, live);
      // An invalid plan gets no snapshot, so that correcting the runtime still reaches the job.
      if (!runtime && planned.plan instanceof Error) return planned;
      const taken = runtime ?? (await this.snapshots.take(job, live));
      const final = { runtime: taken, generation, planned: taken === live ? planned : await this.tryPlan(job, taken) };
      this.known.set(uid, final);
      return final.planned;
    } catch (error) {
      // An outage says nothing about the job, which must not lose its place in a queue over it.
      const isOutage = isTransient(error) || (error instanceof ApiError && error.code >= 500);
      if (isOutage || !(error instanceof Error)) throw error;
      return { plan: error, retry: true };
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

  /** Replaces a snapshot from which no Job can be made with the live runtime, if that gives the job a valid plan. */
  private async usable(job: TrainJob, snapshot: TrainingRuntime | undefined): Promise<TrainingRuntime | undefined> {
    const { startTime, attempt, lifecycle } = job.status ?? {};
    const wasRefused = !startTime && !attempt && BAD_TEMPLATE.includes(lifecycle?.reason ?? "");
    if (!snapshot || !(wasRefused || isFromJobSet(snapshot))) return snapshot;
    const live = this.live(job);
    const suits = live && (isFromJobSet(snapshot) ? haveSameJobs(live, snapshot) : !sameJson(live.spec, snapshot.spec));
    if (!suits || (await this.tryPlan(job, live)).plan instanceof Error) return snapshot;
    await this.snapshots.retake(job, live);
    return live;
  }

  /** An adopted job gets no Job from a runtime that has other groups by now: it would run beside those that exist. */
  private async ofAdopted(job: TrainJob, jobSet: TrainingRuntime): Promise<Planned> {
    const { layout } = await this.tryPlan(job, jobSet);
    const live = this.live(job);
    if (!live) return { layout, plan: new RuntimeNotFound(job) };
    const plan = haveSameJobs(live, jobSet) ? (await this.tryPlan(job, live)).plan : undefined;
    return { layout, plan: plan instanceof Error ? plan : new RuntimeChanged(live) };
  }

  private live(job: TrainJob): TrainingRuntime | undefined {
    const place = this.registry.locate(job);
    const runtime = place?.runtimes.cache.get(place.ref);
    const invalid = runtime && place?.runtimes.cache.schemaProblemOf(runtime);
    if (invalid) throw new InvalidSpec(fieldOf(runtime, invalid.field), invalid.problem);
    return runtime;
  }

  private async tryPlan(job: TrainJob, runtime: TrainingRuntime): Promise<Planned> {
    const outline = orInvalid(() => outlineOf(runtime));
    if (outline instanceof InvalidSpec) return { plan: outline };
    const { specs, isWhole } = await readClaimSpecs(this.factory.kube, job.metadata.namespace, outline.groups);
    const plan = orInvalid(() => planOf(job, outline, specs, this.progress));
    return plan instanceof InvalidSpec ? { plan, layout: outline, retry: !isWhole } : { plan, layout: plan };
  }
}
