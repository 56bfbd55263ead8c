import { kept } from "@remuda/core/apply";
import type { Factory, Problem } from "@remuda/core/controller";
import {
  type FirstFailure,
  isFinished,
  Job,
  TRAIN_JOB_CONTROLLER,
  type TrainJob,
  type TrainJobStatus,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type Booking, type Outcome, registerWorkload, type StatusUpdate } from "@remuda/core/workload";
import { cleanupOf } from "../engine/cleanup.ts";
import { endingIn, endingOf, hasEnded } from "../engine/ending.ts";
import { Engine, type Planned, type Seen } from "../engine/engine.ts";
import { restartsInPlace } from "../engine/in-place.ts";
import { deletePodGroup, podGroupId } from "../engine/pod-group-kinds.ts";
import type { Change, Plan } from "../engine/run.ts";
import type { TrainJobWatcher } from "../runtime/reconciler.ts";
import { RuntimeRegistry } from "../runtime/registry.ts";
import { AgentStatus } from "./agent-status.ts";
import { RuntimeNotFound } from "./errors.ts";
import { Plans } from "./plans.ts";
import { ended, statusUpdate, updateOf } from "./status.ts";
import { JOBS_SET, SUPPORT_SET, Takeover } from "./takeover.ts";
import { watchRuntimes } from "./watches.ts";

interface SeenJob extends Seen<TrainJob> {
  /** The status that a job taken over from JobSet must be given before anything else is done. */
  inherited: StatusUpdate<TrainJob> | undefined;
}

/** Runs a TrainJob as Kubernetes Jobs, made from its plan: its runtime with its own fields merged in. */
@injectable()
export class TrainJobReconciler extends Engine<TrainJob, SeenJob> {
  protected readonly jobRefusedReason = "TrainJobResourcesCreationFailed";
  private readonly agentStatus: AgentStatus;

  constructor(
    @inject(tokens.factory) factory: Factory,
    @inject(RuntimeRegistry) private readonly registry: RuntimeRegistry,
    @inject(Plans) private readonly plans: Plans,
    @inject(Takeover) private readonly takeover: Takeover,
  ) {
    super(factory, factory.training.trainJob, { jobs: JOBS_SET, support: SUPPORT_SET });
    this.agentStatus = new AgentStatus(factory);
  }

  withWatchers(...watchers: TrainJobWatcher[]): this {
    for (const watcher of watchers)
      this.runs.cache.listen((before, after) => watcher.notifyTrainJobUpdate(before, after));
    return this;
  }

  register(): void {
    watchRuntimes(this.runs, this.registry);
    this.runs.cache.listen((before, after) => {
      if (before && (!after || hasEnded(after.status))) this.plans.forget(before);
    });
    registerWorkload(this.runs, this);
  }

  async observe(job: TrainJob, now: Date): Promise<SeenJob | undefined> {
    if (job.spec.managedBy !== TRAIN_JOB_CONTROLLER) return undefined;
    const inherited = await this.takeover.adopt(job, now);
    // A job that needs no plan gets an error in its place, which nothing reads: `decide` ends its reconcile.
    const needsPlan = !inherited && !hasEnded(job.status) && this.registry.locate(job);
    const planned: Planned = needsPlan ? await this.plans.of(job) : { plan: new RuntimeNotFound(job) };
    return { ...(await this.see(job, job, planned, now)), inherited };
  }

  override async decide(seen: SeenJob, failure?: FirstFailure): Promise<Outcome<TrainJob> | undefined> {
    const { workload: job, inherited, now } = seen;
    if (inherited) return { update: inherited };
    if (job.status && hasEnded(job.status)) return this.cleanUp(job, job.status, now);
    if (!this.registry.locate(job)) return { update: this.unsupported(job, now) };
    return super.decide(seen, failure);
  }

  override async run(seen: SeenJob, plan: Plan, booking: Booking | undefined): Promise<Outcome<TrainJob>> {
    if (restartsInPlace(plan)) await this.agentStatus.publish(seen.workload);
    return super.run(seen, plan, booking);
  }

  report({ status }: TrainJob, problem: Problem | undefined, now: Date): StatusUpdate<TrainJob> {
    return hasEnded(status) ? {} : statusUpdate(status, { problem }, now);
  }

  protected toUpdate({ spec: plan, layout, now }: SeenJob, change: Change): StatusUpdate<TrainJob> {
    const left = endingOf(change) && !(plan instanceof Error) ? plan.podGroups.map(podGroupId) : [];
    const state = { ...change.state, podGroupsToDelete: left.length > 0 ? left : undefined };
    return updateOf({ ...change, state }, layout?.spec.ttlSecondsAfterFinished, now);
  }

  private async cleanUp(job: TrainJob, status: TrainJobStatus, now: Date): Promise<Outcome<TrainJob>> {
    const ending = isFinished(status.lifecycle) ? undefined : endingIn(status.conditions);
    if (ending) return { update: ended(status, ending, undefined, now) };
    for (const id of status.podGroupsToDelete ?? []) await deletePodGroup(this.factory.kube, job, id);
    const cleanup = cleanupOf(status, this.jobs.cache.ownedBy(job), now);
    if (cleanup.expired) await this.support.remove(job);
    const children = cleanup.keep.map((each) => kept(Job, each));
    const after = { ...status, jobsStatus: cleanup.jobsStatus, podGroupsToDelete: undefined };
    return { children, update: { status: () => after }, requeueAt: cleanup.next };
  }

  private unsupported({ spec: { runtimeRef }, status }: TrainJob, now: Date): StatusUpdate<TrainJob> {
    const message = `spec.runtimeRef: ${runtimeRef.apiGroup}/${runtimeRef.kind} is not one of ${this.registry.kinds.join(", ")}`;
    return ended(status, { phase: "Failed", reason: "TrainingRuntimeNotSupported", message }, undefined, now);
  }
}
