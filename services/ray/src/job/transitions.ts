import type { Problem } from "@remuda/core/controller";
import type { Pod, RayJob, RayJobStatus } from "@remuda/core/resources";
import {
  afterInterruption,
  type Disruption,
  diagnose,
  earliest,
  type StatusUpdate,
  timeLimitFailure,
} from "@remuda/core/workload";
import { copyOfStatus } from "../cluster/status.ts";
import { headline } from "../dashboard/answers.ts";
import { SUBMITTER } from "../names.ts";
import { clusterProblem, countOf, isQueued, queuePlaceOf } from "../owned-cluster.ts";
import {
  type Attempt,
  begin,
  type Failure,
  fail,
  finalLifecycle,
  hasEnded,
  jobLost,
  modeOf,
  PROVISIONING,
  startOver,
  suspend,
  type Transition,
  withoutAttempt,
} from "./attempt.ts";
import { isMadeFromOlderSpec } from "./cluster.ts";
import { afterEnd, conclude, follow, isHeadLost, type Timeouts, withReport } from "./follow.ts";
import { isFinal } from "./tracking.ts";
import { selectedCluster } from "./validate.ts";

/** The next status of a RayJob, and when to look again if nothing else happens. */
export function nextStatus(job: RayJob, seen: Attempt, timeouts: Timeouts, now: Date): Transition {
  const before = job.status ?? { succeeded: 0, failed: 0 };
  const { status, lifecycle, requeueAt, ending } = transition(job, before, seen, timeouts, now);
  const cluster = status.rayClusterName === before.rayClusterName && !hasEnded(before) ? seen.cluster : undefined;
  // The GPUs of a cluster that the job only selects are not the job's.
  const place =
    seen.own && cluster
      ? queuePlaceOf(cluster, before.rayClusterStatus)
      : { queue: before.lifecycle?.queue, gpus: undefined };
  return {
    requeueAt,
    ending,
    lifecycle: { ...place, ...lifecycle, message: headline(lifecycle.message ?? "") },
    status: {
      ...status,
      rayClusterStatus: cluster ? copyOfStatus(cluster) : status.rayClusterStatus,
      observedGeneration: job.metadata.generation,
    },
  };
}

function transition(job: RayJob, status: RayJobStatus, seen: Attempt, timeouts: Timeouts, now: Date): Transition {
  const stored = status.lifecycle;
  switch (status.jobDeploymentStatus) {
    case "Initializing":
    case "Waiting":
      return prepare(job, status, seen, timeouts, now);
    case "Running": {
      const next = run(job, withReport(status, seen, now), seen, timeouts, now);
      if (failedAfterShrink(job, next, seen))
        return { ...startOver(status, SHRUNK), ending: { ...SHRUNK, cause: "Preemption" } };
      const disruption = disruptionBehind(job, next, seen);
      return disruption ? interrupt(job, status, disruption, now) : next;
    }
    case "Complete":
    case "Failed":
      return { status: afterEnd(status, seen, now), lifecycle: finalLifecycle(status) };
    case "Suspending":
      return seen.hasLeftovers ? suspend(status) : suspended(status);
    case "Retrying":
      if (!seen.hasLeftovers) return between(job, status, seen, now);
      return { status, lifecycle: { phase: "Pending", reason: stored?.reason, message: stored?.message } };
    default:
      // KubeRay sets ValidationFailed even on a job that has started. That attempt is resumed, so that it counts.
      if (status.jobDeploymentStatus === "ValidationFailed" && (hadStarted(status) || seen.cluster)) {
        const jobDeploymentStatus = hadStarted(status) ? "Running" : "Initializing";
        return { status: { ...status, jobDeploymentStatus, reason: undefined }, lifecycle: { phase: "Pending" } };
      }
      return between(job, status, seen, now);
  }
}

const SHRUNK = { reason: "Preempted", message: "it failed after a preemption had taken some of its workers" };

/** A program may not survive the loss of a worker. That costs it no retry, as the loss of its whole cluster would not. */
function failedAfterShrink(job: RayJob, { status }: Transition, seen: Attempt): boolean {
  return seen.wasShrunk === true && status.reason === "AppFailed" && modeOf(job, seen) !== "InteractiveMode";
}

/** What caused a failure, if that was not the program. Only a job with a cluster of its own can start again elsewhere. */
function disruptionBehind(job: RayJob, { ending }: Transition, seen: Attempt): Disruption | undefined {
  if (ending?.cause !== "Program" || !seen.own || modeOf(job, seen) === "InteractiveMode") return undefined;
  const lines = (ending.output ?? "").split("\n").map((text) => ({ time: "", text }));
  return seen.disruption ?? (diagnose(lines).cause === "Hardware" ? { ...ending, cause: "Hardware" } : undefined);
}

function interrupt(job: RayJob, status: RayJobStatus, ending: Disruption, now: Date): Transition {
  const lifecycle = afterInterruption(job, ending);
  if (lifecycle.phase !== "Failed") return { ...startOver(status, lifecycle), lifecycle, ending };
  return {
    ...fail(job, status, { reason: "AppFailed", cause: lifecycle.reason, message: lifecycle.message }, now),
    ending,
  };
}

function hadStarted({ dashboardURL, jobStatus }: RayJobStatus): boolean {
  return Boolean(dashboardURL || jobStatus);
}

/** No attempt is under way. One begins unless the job is suspended or invalid. */
function between(job: RayJob, status: RayJobStatus, { invalid }: Attempt, now: Date): Transition {
  if (!invalid) return job.spec.suspend ? suspended(status) : begin(job, status, now);
  return {
    status: { ...withoutAttempt(status), jobDeploymentStatus: "ValidationFailed", ...invalid },
    lifecycle: { phase: "Pending", ...invalid },
  };
}

function suspended(status: RayJobStatus): Transition {
  return { status: { ...withoutAttempt(status), jobDeploymentStatus: "Suspended" }, lifecycle: { phase: "Suspended" } };
}

/** A `suspend` that validation refuses is a bad edit like any other, and stops nothing. */
function wantsSuspension({ spec }: RayJob): boolean {
  return spec.suspend === true && spec.shutdownAfterJobFinishes === true && !selectedCluster(spec);
}

/** The earlier of the attempt's two deadlines. */
function deadlineOf({ spec }: RayJob, status: RayJobStatus): (Problem & { at: number }) | undefined {
  const deadlines: (Problem & { at: number })[] = [];
  const add = (reason: string, field: "activeDeadlineSeconds" | "preRunningDeadlineSeconds"): void => {
    const seconds = spec[field] ?? 0;
    const at = Date.parse(status.startTime ?? "") + seconds * 1000;
    if (seconds > 0) deadlines.push({ reason, message: `the ${seconds} s of spec.${field} have passed`, at });
  };
  add("DeadlineExceeded", "activeDeadlineSeconds");
  if (status.jobDeploymentStatus !== "Running") add("PreRunningDeadlineExceeded", "preRunningDeadlineSeconds");
  return deadlines.sort((a, b) => a.at - b.at)[0];
}

function prepare(job: RayJob, status: RayJobStatus, seen: Attempt, timeouts: Timeouts, now: Date): Transition {
  if (wantsSuspension(job)) return suspend(status);
  const deadline = deadlineOf(job, status);
  const overrun = seen.own && timeLimitFailure(seen.cluster?.status?.lifecycle);
  if (overrun) return fail(job, status, overrun, now);
  if (deadline && deadline.at <= now.getTime()) {
    const message = [deadline.message, status.message].filter(Boolean).join("; ");
    return fail(job, status, { reason: deadline.reason, message }, now);
  }
  const next =
    status.jobDeploymentStatus === "Waiting"
      ? awaitUser(job, status, seen, now)
      : awaitCluster(job, status, seen, timeouts, now);
  return { ...next, requeueAt: earliest(next.requeueAt, deadline?.at) };
}

function awaitCluster(job: RayJob, status: RayJobStatus, seen: Attempt, timeouts: Timeouts, now: Date): Transition {
  const { cluster, invalid, report } = seen;
  const mode = modeOf(job, seen);
  const selected = selectedCluster(job.spec);
  const waiting = (problem: Problem | undefined): Transition => ({
    status: { ...status, message: problem?.message },
    lifecycle: { phase: seen.own && isQueued(cluster) ? "Queued" : "Pending", ...(problem ?? PROVISIONING) },
  });

  if (mode === "SidecarMode" && cluster) {
    if (wasEvicted(seen, 1)) return evicted(seen, status);
    // The sidecar does not wait for the workers, so the job may be over before the cluster is ever ready.
    if (seen.submitterEnd || isHeadLost(seen)) return started(status, seen);
  }
  if (invalid) return waiting(invalid);
  if (selected && selected !== status.rayClusterName)
    return startOver(status, { reason: "SpecChanged", message: `moving to RayCluster ${selected}` });
  if (!cluster) {
    const notFound = `spec.clusterSelector: there is no RayCluster ${selected}`;
    if (selected) return waiting({ reason: "ClusterNotFound", message: notFound });
    if (mode !== "SidecarMode" || !status.rayClusterStatus) return waiting(undefined);
    const message = `RayCluster ${status.rayClusterName} was deleted, and its head may have run the job`;
    return fail(job, status, jobLost(message), now);
  }

  if (cluster.status?.state !== "ready") {
    const problem = clusterProblem(cluster);
    const mayHaveRun = mode === "SidecarMode" && seen.head !== undefined && maySubmit(seen.head);
    if (problem && seen.own && !mayHaveRun && isMadeFromOlderSpec(job, cluster)) {
      return startOver(status, { reason: "SpecChanged", message: "replacing a cluster that could not start" });
    }
    return waiting(problem);
  }
  if (mode === "InteractiveMode") {
    return awaitUser(job, { ...status, jobDeploymentStatus: "Waiting", dashboardURL: seen.dashboardURL }, seen, now);
  }
  if (mode === "SidecarMode") return started(status, seen);
  if (seen.idHolder || report?.is === "taken") return fail(job, status, idTaken(status, seen), now);
  if (report?.is === "unreachable" && seen.checksId)
    return awaitAnswer(job, withReport(status, seen, now), report.message, timeouts, now);
  if (report?.is !== "session") return waiting(clusterProblem(cluster));
  return started({ ...status, raySession: report.name, jobStatusCheckFailureStartTime: undefined }, seen);
}

function idTaken({ jobId, rayClusterName }: RayJobStatus, { idHolder }: Attempt): Failure {
  const holder = idHolder ? `RayJob ${idHolder}` : "an earlier job";
  const message = `spec.jobId: "${jobId}" is taken by ${holder} on RayCluster ${rayClusterName}; choose another, or leave it out`;
  return { reason: "SubmissionFailed", cause: "JobIdTaken", message };
}

/** Ray has not said whether the job's id is free. */
function awaitAnswer(job: RayJob, status: RayJobStatus, detail: string, { statusMs }: Timeouts, now: Date): Transition {
  const message = `Ray's dashboard does not answer: ${detail}`;
  const requeueAt = Date.parse(status.jobStatusCheckFailureStartTime ?? "") + statusMs;
  if (requeueAt <= now.getTime()) return fail(job, status, { reason: "JobStatusCheckTimeoutExceeded", message }, now);
  return {
    status: { ...status, message },
    lifecycle: { phase: "Pending", reason: "JobStatusUnknown", message },
    requeueAt,
  };
}

/** A head is Pending while any of its containers waits, even if the submitter is not that one. */
function maySubmit({ status }: Pod): boolean {
  const submitter = status?.containerStatuses?.find(({ name }) => name === SUBMITTER);
  return status?.phase !== "Pending" || (submitter !== undefined && !submitter.state?.waiting);
}

function started(status: RayJobStatus, { dashboardURL }: Attempt): Transition {
  return {
    status: { ...status, jobDeploymentStatus: "Running", dashboardURL, message: undefined },
    lifecycle: { phase: "Running" },
  };
}

function awaitUser(job: RayJob, status: RayJobStatus, seen: Attempt, now: Date): Transition {
  if (!seen.cluster) return fail(job, status, jobLost(`RayCluster ${status.rayClusterName} was deleted`), now);
  if (seen.own && isQueued(seen.cluster)) {
    return {
      status: { ...status, jobDeploymentStatus: "Initializing" },
      lifecycle: { phase: "Queued", ...clusterProblem(seen.cluster) },
    };
  }
  if (job.spec.jobId && !seen.invalid) return started({ ...status, jobId: job.spec.jobId }, seen);
  const noJob = { reason: "WaitingForJob", message: "submit a job to the cluster, and set spec.jobId to its id" };
  const lifecycle = { phase: "Pending", ...(seen.invalid ?? noJob) } as const;
  return { status: { ...status, message: seen.invalid?.message }, lifecycle };
}

function run(job: RayJob, status: RayJobStatus, seen: Attempt, timeouts: Timeouts, now: Date): Transition {
  const deadline = deadlineOf(job, status);
  const overdue = deadline && deadline.at <= now.getTime() ? deadline : undefined;
  const isEvicted = wasEvicted(seen, countOf(status.rayClusterStatus?.lifecycle, "admitted"));
  const untilDeadline = (next: Transition): Transition =>
    overdue ? next : { ...next, requeueAt: earliest(next.requeueAt, deadline?.at) };

  // A job that has ended is never suspended, timed out or run again for what happens around it afterwards.
  if (isFinal(status.jobStatus)) {
    const graceMs = overdue || isEvicted || wantsSuspension(job) ? undefined : timeouts.submitterMs;
    return untilDeadline(conclude(job, status, seen, now, graceMs));
  }
  if (wantsSuspension(job)) return suspend(status);
  const overrun = seen.own && timeLimitFailure(seen.cluster?.status?.lifecycle);
  if (overrun) return fail(job, status, overrun, now);
  if (isEvicted) {
    if (modeOf(job, seen) !== "InteractiveMode") return evicted(seen, status);
    const message = "its cluster lost its GPUs, and only its user can submit the job again";
    return fail(job, { ...status, jobStatus: "FAILED" }, { reason: "AppFailed", cause: "Preempted", message }, now);
  }
  // Ray is asked first: the job may have ended in time while this service was down.
  if (overdue && seen.report) return fail(job, status, overdue, now);
  return untilDeadline(follow(job, status, seen, timeouts, now));
}

/** Whether the job's own cluster has lost its pods to the GPU service since it was admitted for the `nth` time. */
function wasEvicted({ cluster, own }: Attempt, nth: number): boolean {
  const admissions = countOf(cluster?.status?.lifecycle, "admitted");
  return own && admissions > 0 && (isQueued(cluster) || admissions > Math.max(nth, 1));
}

function evicted({ cluster }: Attempt, status: RayJobStatus): Transition {
  return startOver(status, clusterProblem(cluster) ?? { reason: "Preempted", message: "its cluster lost its GPUs" });
}

export function updateOf({ status, lifecycle }: Transition): StatusUpdate<RayJob> {
  return { ...lifecycle, status: () => status };
}
