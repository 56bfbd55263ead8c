import type { Problem } from "@remuda/core/controller";
import { advance, type Pod, type RayJob, type RayJobStatus, type Standing } from "@remuda/core/resources";
import { copyOfStatus } from "../cluster/status.ts";
import { headline } from "../dashboard/answers.ts";
import { SUBMITTER } from "../names.ts";
import { bookingOf, countOf, isQueued, troubleOf } from "../owned-cluster.ts";
import {
  begin,
  fail,
  finalStanding,
  hasEnded,
  modeOf,
  PROVISIONING,
  type Seen,
  type Step,
  startOver,
  suspend,
  withoutAttempt,
} from "./attempt.ts";
import { isMadeFromOlderSpec } from "./cluster.ts";
import { conclude, follow, fromRay, informed, isHeadLost, type Patience } from "./follow.ts";
import { isFinal } from "./tracking.ts";
import { selectedCluster } from "./validate.ts";

/** The next status of a RayJob, and when to look again if nothing else happens. */
export function nextStatus(job: RayJob, seen: Seen, patience: Patience, now: Date): Omit<Step, "standing"> {
  const before = job.status ?? { succeeded: 0, failed: 0 };
  const { status, standing, wakeAt } = nextStep(job, before, seen, patience, now);
  const cluster = status.rayClusterName === before.rayClusterName && !hasEnded(before) ? seen.cluster : undefined;
  // A borrowed cluster's cards are its own affair.
  const booking: Partial<Standing> =
    seen.own && cluster ? bookingOf(cluster, before.rayClusterStatus) : { queue: before.lifecycle?.queue };
  return {
    wakeAt,
    status: {
      ...status,
      rayClusterStatus: cluster ? copyOfStatus(cluster) : status.rayClusterStatus,
      observedGeneration: job.metadata.generation,
      lifecycle: advance(before.lifecycle, { ...booking, ...standing, message: headline(standing.message ?? "") }, now),
    },
  };
}

function nextStep(job: RayJob, status: RayJobStatus, seen: Seen, patience: Patience, now: Date): Step {
  switch (status.jobDeploymentStatus) {
    case "Initializing":
    case "Waiting":
      return prepare(job, status, seen, now);
    case "Running":
      return run(job, informed(status, seen, now), seen, patience, now);
    case "Complete":
    case "Failed": {
      const end = seen.report?.is === "known" && isFinal(seen.report.info.status) ? fromRay(seen.report.info, now) : {};
      return { status: { ...status, ...end, message: status.message }, standing: finalStanding(status) };
    }
    case "Suspending":
      return seen.hasLeftovers ? suspend(status) : suspended(status);
    case "Retrying":
      if (!seen.hasLeftovers) return between(job, status, seen, now);
      return {
        status,
        standing: { phase: "Pending", reason: status.lifecycle?.reason, message: status.lifecycle?.message },
      };
    default:
      // KubeRay gives up on an attempt after a bad edit. One that had started counts, even if its cluster is gone.
      if (status.jobDeploymentStatus === "ValidationFailed" && (hadStarted(status) || seen.cluster)) {
        const jobDeploymentStatus = hadStarted(status) ? "Running" : "Initializing";
        return { status: { ...status, jobDeploymentStatus, reason: undefined }, standing: { phase: "Pending" } };
      }
      return between(job, status, seen, now);
  }
}

function hadStarted({ dashboardURL, jobStatus }: RayJobStatus): boolean {
  return Boolean(dashboardURL || jobStatus);
}

/** There is no attempt. */
function between(job: RayJob, status: RayJobStatus, { invalid }: Seen, now: Date): Step {
  if (!invalid) return job.spec.suspend ? suspended(status) : begin(job, status, now);
  const why = { reason: "ValidationFailed", message: invalid.message };
  return {
    status: { ...withoutAttempt(status), jobDeploymentStatus: "ValidationFailed", ...why },
    standing: { phase: "Pending", ...why },
  };
}

function suspended(status: RayJobStatus): Step {
  return { status: { ...withoutAttempt(status), jobDeploymentStatus: "Suspended" }, standing: { phase: "Suspended" } };
}

/** A `suspend` that validation refuses is a bad edit like any other, and stops nothing. */
function wantsSuspension({ spec }: RayJob): boolean {
  return spec.suspend === true && spec.shutdownAfterJobFinishes === true && !selectedCluster(spec);
}

function deadlineOf(
  { spec }: RayJob,
  { startTime = "", jobDeploymentStatus }: RayJobStatus,
): (Problem & { at: number }) | undefined {
  const limits = [
    { reason: "DeadlineExceeded", field: "activeDeadlineSeconds", seconds: spec.activeDeadlineSeconds },
    {
      reason: "PreRunningDeadlineExceeded",
      field: "preRunningDeadlineSeconds",
      seconds: jobDeploymentStatus === "Running" ? undefined : spec.preRunningDeadlineSeconds,
    },
  ];
  return limits
    .flatMap(({ reason, field, seconds = 0 }) =>
      seconds > 0
        ? [
            {
              reason,
              message: `the ${seconds} s of spec.${field} have passed`,
              at: Date.parse(startTime) + seconds * 1000,
            },
          ]
        : [],
    )
    .sort((a, b) => a.at - b.at)[0];
}

function prepare(job: RayJob, status: RayJobStatus, seen: Seen, now: Date): Step {
  if (wantsSuspension(job)) return suspend(status);
  const deadline = deadlineOf(job, status);
  if (deadline && deadline.at <= now.getTime()) {
    const message = [deadline.message, status.message].filter(Boolean).join("; ");
    return fail(job, status, { reason: deadline.reason, message }, now);
  }
  const step =
    status.jobDeploymentStatus === "Waiting" ? awaitUser(job, status, seen, now) : awaitCluster(job, status, seen, now);
  return { ...step, wakeAt: deadline?.at };
}

function awaitCluster(job: RayJob, status: RayJobStatus, seen: Seen, now: Date): Step {
  const { cluster, invalid, report } = seen;
  const mode = modeOf(job, seen);
  const selected = selectedCluster(job.spec);
  const waiting = (problem: Problem | undefined): Step => ({
    status: { ...status, message: problem?.message },
    standing: { phase: seen.own && isQueued(cluster) ? "Queued" : "Pending", ...(problem ?? PROVISIONING) },
  });

  if (mode === "SidecarMode" && cluster) {
    if (wasEvicted(seen, 1)) return evicted(seen, status);
    // The sidecar does not wait for the workers, so the job may be over before the cluster is ever ready.
    if (seen.submitterEnd || isHeadLost(seen)) return started(status, seen);
  }
  if (invalid) return waiting({ reason: "ValidationFailed", message: invalid.message });
  if (selected && selected !== status.rayClusterName)
    return startOver(status, { reason: "SpecChanged", message: `moving to RayCluster ${selected}` });
  if (!cluster) {
    if (selected)
      return waiting({
        reason: "ClusterNotFound",
        message: `spec.clusterSelector: there is no RayCluster ${selected}`,
      });
    if (mode !== "SidecarMode" || !status.rayClusterStatus) return waiting(undefined);
    const message = `RayCluster ${status.rayClusterName} was deleted, and its head may have run the job`;
    return fail(job, status, { reason: "AppFailed", cause: "JobLost", message }, now);
  }

  if (cluster.status?.state !== "ready") {
    const trouble = troubleOf(cluster);
    const mayHaveRun = mode === "SidecarMode" && seen.head !== undefined && maySubmit(seen.head);
    if (trouble && seen.own && !mayHaveRun && isMadeFromOlderSpec(job, cluster)) {
      return startOver(status, { reason: "SpecChanged", message: "replacing a cluster that could not start" });
    }
    return waiting(trouble);
  }
  if (mode === "InteractiveMode") {
    return awaitUser(job, { ...status, jobDeploymentStatus: "Waiting", dashboardURL: seen.dashboardURL }, seen, now);
  }
  if (mode === "SidecarMode") return started(status, seen);
  if (report?.is !== "session") return waiting(troubleOf(cluster));
  return started({ ...status, raySession: report.name }, seen);
}

/** A head is Pending while any of its containers waits, even if the submitter is not that one. */
function maySubmit({ status }: Pod): boolean {
  const submitter = status?.containerStatuses?.find(({ name }) => name === SUBMITTER);
  return status?.phase !== "Pending" || (submitter !== undefined && !submitter.state?.waiting);
}

function started(status: RayJobStatus, { dashboardURL }: Seen): Step {
  return {
    status: { ...status, jobDeploymentStatus: "Running", dashboardURL, message: undefined },
    standing: { phase: "Running" },
  };
}

function awaitUser(job: RayJob, status: RayJobStatus, seen: Seen, now: Date): Step {
  if (!seen.cluster) {
    const message = `RayCluster ${status.rayClusterName} was deleted`;
    return fail(job, status, { reason: "AppFailed", cause: "JobLost", message }, now);
  }
  if (seen.own && isQueued(seen.cluster)) {
    return {
      status: { ...status, jobDeploymentStatus: "Initializing" },
      standing: { phase: "Queued", ...troubleOf(seen.cluster) },
    };
  }
  if (seen.invalid) {
    const why = { reason: "ValidationFailed", message: seen.invalid.message };
    return { status: { ...status, message: why.message }, standing: { phase: "Pending", ...why } };
  }
  if (job.spec.jobId) return started({ ...status, jobId: job.spec.jobId }, seen);
  return {
    status: { ...status, message: undefined },
    standing: {
      phase: "Pending",
      reason: "WaitingForJob",
      message: "submit a job to the cluster, and set spec.jobId to its id",
    },
  };
}

function run(job: RayJob, status: RayJobStatus, seen: Seen, patience: Patience, now: Date): Step {
  const deadline = deadlineOf(job, status);
  const overdue = deadline && deadline.at <= now.getTime() ? deadline : undefined;
  const isEvicted = wasEvicted(seen, countOf(status.rayClusterStatus?.lifecycle, "admitted"));
  const by = (step: Step): Step => ({
    ...step,
    wakeAt: Math.min(step.wakeAt ?? Infinity, overdue ? Infinity : (deadline?.at ?? Infinity)),
  });

  // A job that has ended is never suspended, timed out or run again for what happens around it afterwards.
  if (isFinal(status.jobStatus)) {
    return by(conclude(job, status, seen, Boolean(overdue) || isEvicted || wantsSuspension(job), patience, now));
  }
  if (wantsSuspension(job)) return suspend(status);
  if (isEvicted) {
    if (modeOf(job, seen) !== "InteractiveMode") return evicted(seen, status);
    const message = "its cluster lost its GPUs, and only its user can submit the job again";
    return fail(job, { ...status, jobStatus: "FAILED" }, { reason: "AppFailed", cause: "Preempted", message }, now);
  }
  // Ray is asked first: the job may have ended in time while nobody was looking.
  if (overdue && seen.report) return fail(job, status, overdue, now);
  return by(follow(job, status, seen, patience, now));
}

/** Whether the job's own cluster has lost its pods to the GPU service since it was admitted for the `nth` time. */
function wasEvicted({ cluster, own }: Seen, nth: number): boolean {
  const admissions = countOf(cluster?.status?.lifecycle, "admitted");
  return own && admissions > 0 && (isQueued(cluster) || admissions > Math.max(nth, 1));
}

function evicted({ cluster }: Seen, status: RayJobStatus): Step {
  return startOver(status, troubleOf(cluster) ?? { reason: "Preempted", message: "its cluster lost its GPUs" });
}
