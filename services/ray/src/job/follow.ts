import { clip, isDeleting, type RayJob, type RayJobStatus, timestamp } from "@remuda/core/resources";
import { podProblem } from "@remuda/core/workload";
import { isDead } from "../cluster/replicas.ts";
import type { JobInfo } from "../dashboard/answers.ts";
import { troubleOf } from "../owned-cluster.ts";
import { complete, type Failure, fail, modeOf, type Seen, type Step } from "./attempt.ts";
import { isFinal } from "./tracking.ts";

export interface Patience {
  /** For a dashboard that does not answer. */
  statusMs: number;
  /** For a submitter that outlives its job. */
  submitterMs: number;
}

const GRACE_EXCEEDED = "JobDeploymentStatusTransitionGracePeriodExceeded";

/** The status with what Ray has just said. */
export function informed(status: RayJobStatus, { report }: Seen, now: Date): RayJobStatus {
  if (!report || isFinal(status.jobStatus)) return status;
  if (report.is === "unreachable") {
    return { ...status, jobStatusCheckFailureStartTime: status.jobStatusCheckFailureStartTime ?? timestamp(now) };
  }
  const answered = { ...status, jobStatusCheckFailureStartTime: undefined };
  if (report.is === "session") return { ...answered, raySession: status.raySession ?? report.name };
  return report.is === "known" ? { ...answered, ...fromRay(report.info, now) } : answered;
}

export function fromRay(
  { status, message, start_time: start, end_time: end }: JobInfo,
  now: Date,
): Partial<RayJobStatus> {
  const time = (ms: number | null | undefined): string | undefined => (ms ? timestamp(new Date(ms)) : undefined);
  // The submitter's grace runs from this end, which must not lie ahead because the head's clock does.
  const ended = isFinal(status) ? Math.min(end || Infinity, now.getTime()) : undefined;
  return {
    jobStatus: status,
    message: message ? clip(message) : undefined,
    rayJobInfo: { startTime: time(start), endTime: time(ended) },
  };
}

/** Ray has said how the job ended. The submitter gets time to print the last of its log, unless `hurried`. */
export function conclude(
  job: RayJob,
  status: RayJobStatus,
  seen: Seen,
  hurried: boolean,
  patience: Patience,
  now: Date,
): Step {
  const mode = modeOf(job, seen);
  const hasSubmitter = mode === "K8sJobMode" || (mode === "SidecarMode" && !isHeadLost(seen));
  const lingers = hasSubmitter && !seen.submitterEnd && seen.cluster !== undefined && !hurried;
  const wakeAt = Date.parse(status.rayJobInfo?.endTime ?? status.startTime ?? "") + patience.submitterMs;
  if (lingers && wakeAt > now.getTime()) return { status, standing: { phase: "Running" }, wakeAt };

  const reason = lingers ? GRACE_EXCEEDED : undefined;
  if (status.jobStatus !== "FAILED") return complete(status, now, reason);
  return fail(job, status, { reason: reason ?? "AppFailed", message: status.message ?? "the job failed" }, now);
}

/** The job has not ended in Ray, as far as anyone knows. */
export function follow(job: RayJob, status: RayJobStatus, seen: Seen, patience: Patience, now: Date): Step {
  const { report, submitterEnd } = seen;
  const failing = (failure: Failure, jobStatus = status.jobStatus): Step =>
    fail(job, { ...status, jobStatus }, failure, now);
  const lost = (message: string): Step => failing({ reason: "AppFailed", cause: "JobLost", message }, "FAILED");
  if (!seen.cluster) return lost(`RayCluster ${status.rayClusterName} was deleted while the job ran`);
  if (modeOf(job, seen) === "SidecarMode" && isHeadLost(seen)) {
    return lost(
      `the head was lost while the job ran${seen.head ? `: ${podProblem(seen.head)?.message ?? "it was deleted"}` : ""}`,
    );
  }

  const trouble = seen.invalid
    ? { reason: "ValidationFailed", message: seen.invalid.message }
    : troubleOf(seen.cluster);
  const running = (wakeAt?: number, problem = trouble): Step => ({
    status: status.jobStatus || !report ? status : { ...status, message: problem?.message },
    standing: { phase: "Running", ...(report || problem ? problem : wordsOf(status)) },
    wakeAt,
  });
  const waitingSince = (since: string | undefined, message: string): Step => {
    const dueAt = Date.parse(since ?? "") + patience.statusMs;
    if (dueAt <= now.getTime()) return failing({ reason: "JobStatusCheckTimeoutExceeded", message });
    return running(dueAt, trouble ?? { reason: "JobStatusUnknown", message });
  };

  switch (report?.is) {
    case undefined:
    case "session":
    // Once Ray has the job, its submitter only prints the log, and the job can do without that.
    case "known":
      return running();
    case "unreachable":
      return waitingSince(status.jobStatusCheckFailureStartTime, `Ray's dashboard does not answer: ${report.message}`);
    case "lost":
      return lost(
        `Ray does not know job ${status.jobId} any more, as happens when its head restarts; it may have run in part`,
      );
    case "rejected":
      return failing({ reason: "SubmissionFailed", message: `Ray refused the job:\n${report.message}` });
    case "unknown":
      if (modeOf(job, seen) === "InteractiveMode") {
        return waitingSince(status.lifecycle?.since, `Ray has no job ${status.jobId}`);
      }
      if (!submitterEnd) return running(undefined, seen.submitterTrouble ?? trouble);
      if (!submitterEnd.failed) return lost(`the submitter has ended, and Ray does not know job ${status.jobId}`);
      return failing({
        reason: "SubmissionFailed",
        message: `the submitter failed: ${seen.submitterTrouble?.message ?? submitterEnd.message}`,
      });
  }
}

export function isHeadLost({ head, cluster }: Seen): boolean {
  return head ? isDead(head) || isDeleting(head) : Boolean(cluster?.status?.incarnations?.headgroup);
}

/** Until Ray has been asked, the status goes on saying what it said. */
function wordsOf({ lifecycle }: RayJobStatus): { reason?: string | undefined; message?: string | undefined } {
  return { reason: lifecycle?.reason, message: lifecycle?.message };
}
