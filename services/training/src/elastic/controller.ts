import { kept } from "@remuda/core/apply";
import { type Controller, type Factory, type Generated, registerGeneratingHandler } from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import {
  type AITrainingJob,
  type AITrainingJobStatus,
  GpuClaim,
  InvalidSpec,
  isDeleting,
  Pod,
  Service,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type Booking, Gangs, unmanaged } from "@remuda/core/workload";
import { ineffectiveFields } from "./advice.ts";
import { childrenOf } from "./children.ts";
import { deadlineOf, inheritedEnding, keepsPods, requestedEnding, timeoutOf } from "./endings.ts";
import { isDone, type Member, memberAt, restartsOnNodeFailure } from "./members.ts";
import { ROLE_LABEL } from "./names.ts";
import { answerToPods, answerToSizes, type Step } from "./next-step.ts";
import { Nodes } from "./nodes.ts";
import type { Cause, Ending } from "./record.ts";
import { backoffEnds } from "./restarts.ts";
import { rosterOf } from "./roster.ts";
import { type ElasticSettings, elasticSettingsToken } from "./settings.ts";
import { gangGroupOf, growsAt } from "./sizes.ts";
import { readSpec, type Spec } from "./spec.ts";
import { endingStatus, liveStatus, outcomes, troubledStatus } from "./status.ts";

type Turn = Generated<AITrainingJob>;

/** A turn either stores a decision in status and touches no child, or makes the children match the stored decisions. */
@injectable()
export class AITrainingJobController {
  private readonly jobs: Controller<AITrainingJob>;
  private readonly nodes: Nodes;
  private readonly gangs: Gangs;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(elasticSettingsToken) private readonly settings: ElasticSettings,
  ) {
    this.jobs = factory.elastic.aiTrainingJob;
    this.nodes = new Nodes(factory, settings);
    this.gangs = new Gangs(factory);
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
    this.jobs.onChange((job) => job && this.annotateEnding(job));
  }

  private async turn(job: AITrainingJob, now: Date): Promise<Turn> {
    if (job.status?.ending) return this.windDown(job, job.status.ending, now);
    const imposed = inheritedEnding(job) ?? requestedEnding(job);
    if (imposed) return { status: this.statusOnEnding(job, imposed, now) };

    this.wakeAt(job, deadlineOf(job), now);
    try {
      return await this.run(job, readSpec(job), now);
    } catch (error) {
      // A bad edit leaves the pods running, but not beyond their time limit.
      const timeout = error instanceof InvalidSpec && timeoutOf(job, now);
      if (timeout) return { status: this.statusOnEnding(job, timeout, now) };
      throw error;
    }
  }

  private async run(job: AITrainingJob, spec: Spec, now: Date): Promise<Turn> {
    for (const advice of ineffectiveFields(job, spec)) this.recorder.warning(job, "IneffectiveField", advice);
    const pods = this.podsOf(job);
    await this.nodes.confirm(pods, now);
    const { members, outdated } = this.observe(job, spec, now, pods);
    for (const { looming } of members) if (looming) this.wakeAt(job, looming.due, now);

    const { queue, gpus } = job.status?.lifecycle ?? {};
    const answer = answerToPods(job, spec, members, now);
    if (answer) return { status: this.statusAfter(answer, job, spec, { queue, gpus }, now) };

    // Where every pod has ended and no policy is met, the job stays as it is and gives its cards back.
    const idle = members.length > 0 && members.every(isDone);
    const booking = idle ? { ...unmanaged([]), standing: { queue } } : await this.book(job, spec, pods, now);
    const resizing = answerToSizes(job, spec, members, booking, now);
    if (resizing) return { status: this.statusAfter(resizing, job, spec, booking.standing, now) };

    await this.evacuate(job, spec, outdated, now);
    this.wakeAt(job, backoffEnds(job), now);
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

  private book(job: AITrainingJob, { roles }: Spec, pods: readonly Pod[], now: Date): Promise<Booking> {
    const due = growsAt(job, this.settings);
    if (roles.some(({ edlPolicy }) => edlPolicy === "Auto")) this.wakeAt(job, due, now);
    const groups = roles.map((role) => gangGroupOf(job, role, due <= now.getTime()));
    return this.gangs.book(job, groups, { started: pods.length > 0 });
  }

  /** A pod on a silent node may still run, so its name is freed for a successor only where its role's policy asks. */
  private evacuate(job: AITrainingJob, { roles }: Spec, outdated: readonly Pod[], now: Date): Promise<void> {
    const willing = roles.filter(restartsOnNodeFailure).map(({ id }) => id);
    const pods = outdated.filter(({ metadata }) => willing.includes(metadata.labels?.[ROLE_LABEL] ?? ""));
    return this.forceOff(job, pods, now);
  }

  private async forceOff(job: AITrainingJob, pods: readonly Pod[], now: Date): Promise<void> {
    await this.nodes.forceOff(pods, now);
    for (const pod of pods) this.wakeAt(job, this.nodes.failsAt(pod), now);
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
      return this.statusOnEnding({ ...job, status: counted }, decision.ending, now);
    }
    return status;
  }

  private statusOnEnding(job: AITrainingJob, ending: Ending, now: Date): AITrainingJobStatus {
    if (ending.phase !== "Succeed") this.recorder.warning(job, ending.reason, ending.message);
    return endingStatus(job, ending, this.hasEnded(job, ending), now);
  }

  private hasEnded(job: AITrainingJob, ending: Ending): boolean {
    if (job.status?.phase === ending.phase || keepsPods(job, ending)) return true;
    return this.podsOf(job).length === 0 && this.factory.core.service.cache.ownedBy(job).length === 0;
  }

  private async windDown(job: AITrainingJob, ending: Ending, now: Date): Promise<Turn> {
    const status = (): AITrainingJobStatus => endingStatus(job, ending, this.hasEnded(job, ending), now);
    if (!keepsPods(job, ending)) {
      await this.forceOff(job, this.podsOf(job), now);
      return { children: [], status };
    }
    const services = this.factory.core.service.cache.ownedBy(job).map((service) => kept(Service, service));
    return { children: [...services, ...this.podsOf(job).map((pod) => kept(Pod, pod))], status };
  }

  /** Tools written for the original operator read the last message from an annotation named after the final phase. */
  private async annotateEnding(job: AITrainingJob): Promise<void> {
    const ending = job.status?.ending;
    if (!ending || isDeleting(job) || job.metadata.annotations?.[ending.phase] !== undefined) return;
    await this.jobs.client.patch(job.metadata, { metadata: { annotations: { [ending.phase]: ending.message } } });
  }

  private troubled(job: AITrainingJob, status: AITrainingJobStatus | undefined, problem: Cause): AITrainingJobStatus {
    this.recorder.warning(job, problem.reason, problem.message);
    return troubledStatus(status, problem, new Date());
  }

  private podsOf(job: AITrainingJob): Pod[] {
    return this.factory.core.pod.cache.ownedBy(job);
  }

  private wakeAt({ metadata }: AITrainingJob, time: number, now: Date): void {
    if (time > now.getTime() && Number.isFinite(time)) this.jobs.enqueueAfter(metadata, time - Date.now());
  }
}
