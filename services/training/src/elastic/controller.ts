import { kept } from "@remuda/core/apply";
import {
  type Controller,
  type Factory,
  type Generated,
  problemOf,
  registerGeneratingHandler,
} from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import {
  type AITrainingJob,
  type AITrainingJobStatus,
  GpuClaim,
  InvalidSpec,
  Pod,
  Service,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type Booking, Gangs, unmanaged } from "@remuda/core/workload";
import { ineffectiveFields } from "./advice.ts";
import { childrenOf } from "./children.ts";
import { deadlineOf, inheritedEnding, requestedEnding, timeoutOf } from "./endings.ts";
import { isDone, type Member, memberAt, restartsOnNodeFailure } from "./members.ts";
import { ROLE_LABEL } from "./names.ts";
import { answerToPods, answerToSizes, type Step } from "./next-step.ts";
import { Nodes } from "./nodes.ts";
import type { Cause } from "./record.ts";
import { backoffEnds } from "./restarts.ts";
import { rosterOf } from "./roster.ts";
import { type ElasticSettings, elasticSettingsToken } from "./settings.ts";
import { gangGroupOf, growsAt } from "./sizes.ts";
import { readSpec, type Spec } from "./spec.ts";
import { liveStatus, outcomes, troubledStatus } from "./status.ts";
import { wakeAt } from "./wake.ts";
import { WindDown } from "./wind-down.ts";

type Turn = Generated<AITrainingJob>;

/** A turn either stores a decision in status and touches no child, or makes the children match the stored decisions. */
@injectable()
export class AITrainingJobController {
  private readonly jobs: Controller<AITrainingJob>;
  private readonly nodes: Nodes;
  private readonly gangs: Gangs;
  private readonly windDown: WindDown;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(elasticSettingsToken) private readonly settings: ElasticSettings,
  ) {
    this.jobs = factory.elastic.aiTrainingJob;
    this.nodes = new Nodes(factory, settings);
    this.gangs = new Gangs(factory);
    this.windDown = new WindDown(factory, this.nodes, recorder);
  }

  register(): void {
    this.gangs.wake(this.jobs);
    registerGeneratingHandler(
      this.jobs,
      {
        set: "aitrainingjob",
        kinds: [GpuClaim, Service, Pod],
        adoptUnlabelled: true,
        onError: (job, status, problem) => this.troubled(job, status, problem),
      },
      (job) => this.turn(job, new Date()),
    );
    this.jobs.onChange((job) => job && this.windDown.annotate(job));
  }

  private async turn(job: AITrainingJob, now: Date): Promise<Turn> {
    if (job.status?.ending) return this.windDown.turn(job, job.status.ending, now);
    const imposed = inheritedEnding(job) ?? requestedEnding(job);
    if (imposed) return { status: this.windDown.begin(job, imposed, now) };

    wakeAt(this.jobs, job, deadlineOf(job), now);
    try {
      return await this.run(job, readSpec(job), now);
    } catch (error) {
      if (error instanceof InvalidSpec) return this.despite(error, job, now);
      throw error;
    }
  }

  /** A bad edit leaves the pods running, but is no way around the time limit or a preemption. */
  private despite(fault: InvalidSpec, job: AITrainingJob, now: Date): Turn {
    const timeout = timeoutOf(job, now);
    if (timeout) return { status: this.windDown.begin(job, timeout, now) };
    const claim = this.gangs.claimOf(job);
    const evicted = claim?.status?.lifecycle?.phase === "Evicting";
    return {
      children: evicted ? [kept(GpuClaim, claim)] : undefined,
      status: this.troubled(job, job.status, problemOf(fault)),
    };
  }

  private async run(job: AITrainingJob, spec: Spec, now: Date): Promise<Turn> {
    for (const advice of ineffectiveFields(job, spec)) this.recorder.warning(job, "IneffectiveField", advice);
    const pods = this.podsOf(job);
    await this.nodes.confirm(pods, now);
    const { members, outdated } = this.observe(job, spec, now, pods);
    for (const { looming } of members) if (looming) wakeAt(this.jobs, job, looming.due, now);

    const { queue, gpus } = job.status?.lifecycle ?? {};
    const answer = answerToPods(job, spec, members, now);
    if (answer) return { status: this.statusAfter(answer, job, spec, { queue, gpus }, now) };

    // Where every pod has ended and no policy is met, the job stays as it is and gives its cards back.
    const idle = members.length > 0 && members.every(isDone);
    const booking = idle ? { ...unmanaged([]), standing: { queue } } : await this.book(job, spec, members, pods, now);
    const resizing = !idle && answerToSizes(job, spec, members, booking, now);
    if (resizing) return { status: this.statusAfter(resizing, job, spec, booking.standing, now) };

    const ending = await this.evacuate(job, spec, outdated, now);
    if (ending) return { status: this.windDown.begin(job, ending, now) };
    wakeAt(this.jobs, job, backoffEnds(job), now);
    const mayCreate = outdated.length === 0 && backoffEnds(job) <= now.getTime();
    const placed = booking.state === "unmanaged" || booking.state === "admitted" ? members : [];
    return {
      children: [...booking.children, ...childrenOf(job, spec.roles, placed, booking, mayCreate)],
      status: (refusal) => {
        // A job that has never been admitted has no sizes to remember.
        const roles = job.status?.roles && outcomes(job, spec.roles, members);
        const after = this.observe(job, spec, now);
        const over = after.outdated.length === 0 && { restart: undefined, RestartReplicaName: undefined };
        const updated = { ...job, status: { ...job.status, roles, ...over } };
        if (refusal) this.recorder.warning(job, refusal.reason, refusal.message);
        return liveStatus(updated, spec.roles, after.members, { ...booking.standing, ...refusal }, now);
      },
    };
  }

  private observe(
    job: AITrainingJob,
    spec: Spec,
    now: Date,
    pods = this.podsOf(job),
  ): { members: Member[]; outdated: Pod[] } {
    const { seats, outdated } = rosterOf(job, spec.roles, pods);
    const around = { job, spec, now, settings: this.settings, healthOf: this.nodes.healthOf };
    return { members: seats.map((seat) => memberAt(seat, around)), outdated };
  }

  private book(
    job: AITrainingJob,
    { roles }: Spec,
    members: readonly Member[],
    pods: readonly Pod[],
    now: Date,
  ): Promise<Booking> {
    const finishing = members.some(({ state }) => state.is === "succeeded");
    const due = finishing ? Number.POSITIVE_INFINITY : growsAt(job, this.settings);
    if (roles.some(({ edlPolicy }) => edlPolicy === "Auto")) wakeAt(this.jobs, job, due, now);
    const groups = roles.map((role) => gangGroupOf(job, role, due <= now.getTime()));
    return this.gangs.book(job, groups, { started: pods.length > 0 });
  }

  /**
   * A pod on a failed node may still run, so its name is freed for a successor only where a restart policy asks for
   * that. Any other would hold the restart up for ever, so the job ends as it would have without the restart.
   */
  private async evacuate(
    job: AITrainingJob,
    { roles }: Spec,
    outdated: readonly Pod[],
    now: Date,
  ): Promise<AITrainingJobStatus["ending"]> {
    const willing = roles.filter(restartsOnNodeFailure).map(({ id }) => id);
    const mayForce = ({ metadata }: Pod): boolean =>
      job.status?.restart?.reason === "NodeFailed" || willing.includes(metadata.labels?.[ROLE_LABEL] ?? "");
    await this.nodes.forceOff(job, outdated.filter(mayForce), now);
    const [stuck] = await this.nodes.stranded(
      job,
      outdated.filter((pod) => !mayForce(pod)),
      now,
    );
    if (!stuck) return undefined;
    const message = `pod ${stuck.metadata.name} cannot be stopped, as its node ${stuck.spec.nodeName} has failed`;
    return { phase: "NodeFail", reason: "NodeFailed", message };
  }

  private statusAfter(
    { decision, restarted }: Step,
    job: AITrainingJob,
    spec: Spec,
    standing: Booking["standing"],
    now: Date,
  ): AITrainingJobStatus {
    const decided = { ...job, status: { ...job.status, ...decision } };
    const { members } = this.observe(decided, spec, now);
    const status = liveStatus(
      decided,
      spec.roles,
      members,
      { ...standing, ...(restarted && { happened: "restarted" }) },
      now,
    );
    if (decision.ending) {
      const counted = { ...job.status, replicaStatuses: status.replicaStatuses };
      return this.windDown.begin({ ...job, status: counted }, decision.ending, now);
    }
    return status;
  }

  private troubled(job: AITrainingJob, status: AITrainingJobStatus | undefined, problem: Cause): AITrainingJobStatus {
    this.recorder.warning(job, problem.reason, problem.message);
    return troubledStatus(status, problem, new Date());
  }

  private podsOf(job: AITrainingJob): Pod[] {
    return this.factory.core.pod.cache.ownedBy(job);
  }
}
