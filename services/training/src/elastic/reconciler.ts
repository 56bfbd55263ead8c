import type { Controller, Factory, Problem } from "@remuda/core/controller";
import { AITrainingJob, type FirstFailure, InvalidSpec, orInvalid, Pod, Service } from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import {
  type AttemptView,
  afterInterruption,
  type Booking,
  type Disruption,
  Disruptions,
  earliest,
  mayRun,
  type Observed,
  type Outcome,
  type PodSet,
  registerWorkload,
  unmanaged,
  type WorkloadKind,
} from "@remuda/core/workload";
import { type ElasticSettings, elasticSettingsToken } from "../settings.ts";
import { ineffectiveFields } from "./advice.ts";
import { podsOf, servicesOf } from "./children.ts";
import { decideOnPods, decideOnSizes, endAttempts, type RoleChange } from "./decisions.ts";
import { deadlineOf, inheritedEnding, requestedEnding, timeoutOf } from "./endings.ts";
import { Nodes } from "./nodes.ts";
import { byRole, nextAttempt, recordOf } from "./record.ts";
import { hasFailed, isDone, type Replica, replicaAt } from "./replicas.ts";
import { backoffEnds } from "./restarts.ts";
import { growsAt, podSetOf } from "./sizes.ts";
import { slotsOf } from "./slots.ts";
import { readSpec, type Spec } from "./spec.ts";
import { liveStatus, outcomes, replicaStatuses, type Update, unchangedStatus } from "./status.ts";
import { Termination } from "./termination.ts";

interface Seen extends Observed<AITrainingJob, Spec> {
  /** Empty while the spec is invalid. */
  replicas: Replica[];
  /** Pods that a restart replaces. */
  outdated: Pod[];
  disruption?: Disruption | undefined;
}

/** A reconcile either stores a decision in status and touches no child, or makes the children match what is stored. */
@injectable()
export class AITrainingJobReconciler implements WorkloadKind<AITrainingJob, Spec, Seen> {
  readonly childSet = { set: "aitrainingjob", kinds: [Service, Pod], adoptUnlabelled: true };

  private readonly disruptions: Disruptions;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(AITrainingJob) private readonly jobs: Controller<AITrainingJob>,
    @inject(elasticSettingsToken) private readonly settings: ElasticSettings,
    @inject(Nodes) private readonly nodes: Nodes,
    @inject(Termination) private readonly termination: Termination,
  ) {
    this.disruptions = new Disruptions(factory.core.pod.cache);
  }

  register(): void {
    registerWorkload(this.jobs, this);
    this.jobs.onChange((job) => job && this.termination.annotate(job));
  }

  async observe(job: AITrainingJob, now: Date): Promise<Seen> {
    const spec = orInvalid(() => readSpec(job));
    const pods = this.factory.core.pod.cache.ownedBy(job);
    const seen = { workload: job, spec, hasPods: pods.length > 0, now, replicas: [], outdated: [] };
    if (job.status?.ending) return seen;
    this.requeue(job, [deadlineOf(job)], now);
    if (spec instanceof InvalidSpec) return seen;

    await this.nodes.confirm(pods, now);
    const { replicas, outdated } = this.replicasOf(job, spec, now);
    const changesAt = replicas.map(({ upcoming }) => upcoming?.due ?? Infinity);
    this.requeue(job, changesAt, now);
    // A lost node is for the role's own `restartPolicy`.
    const last = this.disruptions.of(job);
    const isCurrent =
      last?.pod && last.cause !== "NodeLost" && slotsOf(job, spec.roles, [last.pod]).outdated.length === 0;
    return { ...seen, replicas, outdated, disruption: isCurrent ? last : undefined };
  }

  attempt({ workload: job, replicas, disruption }: Seen): AttemptView {
    const pods = job.status?.ending
      ? this.factory.core.pod.cache.ownedBy(job)
      : replicas.flatMap(({ pod }) => pod ?? []);
    const lost = replicas.filter(hasFailed).find(({ state }) => state.is === "lost");
    const ending = disruption ?? (lost && { cause: "NodeLost", message: lost.state.message, pod: lost.pod });
    return { workload: job, lifecycle: job.status?.lifecycle, pods, ending };
  }

  async decide(seen: Seen, failure?: FirstFailure): Promise<Outcome<AITrainingJob> | undefined> {
    const { workload: job, spec, replicas, now } = seen;
    if (job.status?.ending) return this.termination.finish(job, job.status.ending, now);
    // A bad edit is no way around the time limit.
    const timeout = spec instanceof Error ? timeoutOf(job, now) : undefined;
    const imposed = inheritedEnding(job) ?? requestedEnding(job) ?? timeout;
    if (imposed) return { update: this.termination.begin(job, imposed, now) };
    if (spec instanceof Error) return undefined;

    for (const advice of ineffectiveFields(job, spec)) this.factory.recorder.warning(job, "IneffectiveField", advice);
    const disruption =
      seen.disruption ?? (failure?.cause === "Hardware" && replicas.some(hasFailed) ? failure : undefined);
    if (disruption)
      return { update: this.interrupt(seen, spec, { cause: disruption.cause, message: disruption.message }) };
    const change = decideOnPods(job, spec, replicas, now);
    if (change) return { update: this.store(change, seen, spec) };
    // Where every pod has ended and no policy is met, the job stays as it is and gives its cards back.
    const isIdle = replicas.length > 0 && replicas.every(isDone);
    return isIdle ? this.sync(seen, spec, unmanaged([]), { gpus: undefined }) : undefined;
  }

  podSets({ workload: job, replicas, now }: Seen, { roles }: Spec): PodSet[] {
    const finishing = replicas.some(({ state }) => state.is === "succeeded");
    const due = finishing ? Infinity : growsAt(job, this.settings);
    if (roles.some(({ edlPolicy }) => edlPolicy === "Auto")) this.requeue(job, [due], now);
    return roles.map((role) => podSetOf(job, role, due <= now.getTime()));
  }

  stop(seen: Seen, { standing }: Booking): Update | undefined {
    const { workload: job, spec, replicas, now } = seen;
    if (spec instanceof Error) {
      const isStored = job.status?.lifecycle?.phase === "Queued";
      return isStored ? undefined : unchangedStatus({ ...job.status, roles: endAttempts(job) }, undefined, now);
    }
    if (!replicas.some(({ pod }) => pod)) return undefined;
    const restart = { reason: standing.reason ?? "Evicted", message: standing.message ?? "" };
    const next = byRole(spec.roles, (role) => nextAttempt(recordOf(job, role)));
    return this.store({ decision: { roles: next, restart } }, seen, spec);
  }

  async run(seen: Seen, spec: Spec, booking: Booking): Promise<Outcome<AITrainingJob>> {
    const { workload: job, replicas, now } = seen;
    const resize = mayRun(booking) && decideOnSizes(job, spec, replicas, booking, now);
    return resize ? { update: this.store(resize, seen, spec) } : this.sync(seen, spec, booking);
  }

  report({ status }: AITrainingJob, problem: Problem | undefined, now: Date): Update {
    return unchangedStatus(status, problem, now);
  }

  /** Restarts every role, at no cost to its `restartLimit`. */
  private interrupt(seen: Seen, spec: Spec, disruption: Disruption): Update {
    const { workload: job } = seen;
    const { phase, reason, message, interrupted } = afterInterruption(job, disruption);
    if (phase === "Failed") return this.store({ decision: { ending: { phase, reason, message } } }, seen, spec);
    const roles = byRole(spec.roles, (role) => nextAttempt(recordOf(job, role)));
    return {
      ...this.store({ decision: { roles, restart: { reason, message } }, restarted: true }, seen, spec),
      interrupted,
    };
  }

  /** Makes the pods and Services match the stored attempt and sizes. */
  private async sync(seen: Seen, spec: Spec, booking: Booking, extra?: Update): Promise<Outcome<AITrainingJob>> {
    const { workload: job, replicas, outdated, now } = seen;
    const ending = await this.nodes.evacuate(job, spec.roles, outdated, now);
    if (ending) return { update: this.termination.begin(job, ending, now) };

    this.requeue(job, [backoffEnds(job)], now);
    const mayCreate = outdated.length === 0 && backoffEnds(job) <= now.getTime();
    const services = this.factory.core.service.cache.ownedBy(job);
    const children = mayRun(booking)
      ? [
          ...spec.roles.flatMap((role) => servicesOf(job, role, services)),
          ...podsOf(job, spec.roles, replicas, booking, mayCreate),
        ]
      : [];
    const update = (problem: Problem | undefined): Update => {
      if (problem) this.factory.recorder.warning(job, problem.reason, problem.message);
      // A job that has never been admitted has no sizes to remember.
      const roles = job.status?.roles && outcomes(job, spec.roles, replicas);
      const after = this.replicasOf(job, spec, now);
      const restartOver = after.outdated.length === 0 && { restart: undefined, RestartReplicaName: undefined };
      const updated = { ...job, status: { ...job.status, roles, ...restartOver } };
      return { ...liveStatus(updated, spec.roles, after.replicas, now), problem, ...extra };
    };
    return { children, update };
  }

  /** The status that stores a decision. */
  private store(change: RoleChange, { workload: job, now }: Seen, spec: Spec): Update {
    const { decision, restarted } = change;
    const decided = { ...job, status: { ...job.status, ...decision } };
    const { replicas } = this.replicasOf(decided, spec, now);
    if (!decision.ending)
      return { ...liveStatus(decided, spec.roles, replicas, now), happened: restarted ? "restarted" : undefined };
    const counted = { ...job.status, replicaStatuses: replicaStatuses(job, spec.roles, replicas) };
    return this.termination.begin({ ...job, status: counted }, decision.ending, now);
  }

  private replicasOf(job: AITrainingJob, spec: Spec, now: Date): Pick<Seen, "replicas" | "outdated"> {
    const { slots, outdated } = slotsOf(job, spec.roles, this.factory.core.pod.cache.ownedBy(job));
    const context = { job, spec, now, settings: this.settings, healthOf: this.nodes.healthOf };
    return { replicas: slots.map((slot) => replicaAt(slot, context)), outdated };
  }

  /** Requeues the job for the earliest future time. This reconcile has dealt with those that have passed. */
  private requeue({ metadata }: AITrainingJob, times: readonly number[], now: Date): void {
    this.jobs.enqueueAt(metadata, earliest(...times.filter((time) => time > now.getTime())));
  }
}
