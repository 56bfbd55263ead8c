import { timestamp } from "@remuda/core/resources";
import { statusAfter } from "@remuda/core/workload";
import { expect, test } from "vitest";
import { SUBMITTER } from "../names.ts";
import { NOW, pod, rayCluster, rayJob, secondsAgo } from "../ray.fixture.ts";
import type { Attempt } from "./attempt.ts";
import { dueDeletion } from "./deletion.ts";
import type { Report } from "./tracking.ts";
import { nextStatus, updateOf } from "./transitions.ts";

const cluster = rayCluster().stored({ state: "ready" });
const starting = rayCluster().stored({});
const preempted = rayCluster().stored({
  lifecycle: { phase: "Queued", since: secondsAgo(1), counts: { admitted: 1, preempted: 1 } },
});
const says = (status: "RUNNING" | "SUCCEEDED" | "FAILED" | "STOPPED"): Report => ({
  is: "known",
  info: { status, message: "Ray's words" },
});
const ended = (seconds: number, failed = false) => ({ failed, at: NOW.getTime() - seconds * 1000, message: "" });
const HTTP = { submissionMode: "HTTPMode" };
const SUSPEND = { suspend: true, shutdownAfterJobFinishes: true };

test.for<[string, string, object, Partial<Attempt>, object]>([
  [
    "waits for the submitter's last lines",
    "Running",
    {},
    { report: says("SUCCEEDED") },
    { jobDeploymentStatus: "Running", jobStatus: "SUCCEEDED" },
  ],
  [
    "asks Ray before judging a submitter that ended long ago",
    "Running",
    {},
    { submitterEnd: ended(90) },
    { jobDeploymentStatus: "Running" },
  ],
  [
    "then takes Ray's word",
    "Running",
    {},
    { submitterEnd: ended(90, true), report: says("SUCCEEDED") },
    { jobDeploymentStatus: "Complete", succeeded: 1 },
  ],
  [
    "outlives a submitter that ended",
    "Running",
    {},
    { submitterEnd: ended(90), report: says("RUNNING") },
    { jobDeploymentStatus: "Running", jobStatus: "RUNNING" },
  ],
  [
    "outlives a submitter that failed",
    "Running",
    {},
    { submitterEnd: ended(90, true), report: says("RUNNING") },
    { jobDeploymentStatus: "Running", failed: 0 },
  ],
  [
    "runs on after a suspend that is invalid",
    "Running",
    { suspend: true },
    { report: says("RUNNING") },
    { jobDeploymentStatus: "Running" },
  ],
  [
    "does not begin again when KubeRay dropped it and its cluster is gone",
    "ValidationFailed",
    {},
    { cluster: undefined },
    { jobDeploymentStatus: "Running", jobId: "id", rayClusterName: "cluster" },
  ],
  [
    "fails when the submitter ended and Ray has no job",
    "Running",
    {},
    { submitterEnd: ended(1), report: { is: "unknown" } },
    { reason: "AppFailed" },
  ],
  [
    "fails when Ray refuses it",
    "Running",
    HTTP,
    { report: { is: "rejected", message: "bad env" } },
    { reason: "SubmissionFailed" },
  ],
  [
    "is Complete but no success when stopped",
    "Running",
    HTTP,
    { report: says("STOPPED") },
    { jobDeploymentStatus: "Complete", succeeded: 0, lifecycle: { phase: "Failed", reason: "Stopped" } },
  ],
  [
    "retries within its limit",
    "Running",
    { ...HTTP, backoffLimit: 1 },
    { report: says("FAILED") },
    { jobDeploymentStatus: "Retrying", failed: 1 },
  ],
  [
    "is not suspended once it has succeeded",
    "Running",
    SUSPEND,
    { report: says("SUCCEEDED") },
    { jobDeploymentStatus: "Complete" },
  ],
  [
    "pays nothing for a preemption",
    "Running",
    HTTP,
    { cluster: preempted, report: { is: "lost" } },
    { jobDeploymentStatus: "Retrying", failed: 0, lifecycle: { counts: { preempted: 1 } } },
  ],
  [
    "keeps its queued cluster if nothing was submitted",
    "Initializing",
    HTTP,
    { cluster: preempted },
    { jobDeploymentStatus: "Initializing", lifecycle: { phase: "Queued" } },
  ],
  [
    "fails for a preemption if a user submitted it",
    "Running",
    { submissionMode: "InteractiveMode" },
    { cluster: preempted },
    { lifecycle: { phase: "Failed", reason: "Preempted" } },
  ],
  [
    "retries after the pre-running deadline",
    "Initializing",
    { preRunningDeadlineSeconds: 60, backoffLimit: 1 },
    { cluster: starting },
    { jobDeploymentStatus: "Retrying", reason: "PreRunningDeadlineExceeded" },
  ],
  [
    "ignores that deadline once it runs",
    "Running",
    { preRunningDeadlineSeconds: 60 },
    { report: says("RUNNING") },
    { jobDeploymentStatus: "Running" },
  ],
  ["heeds the deadline while Waiting", "Waiting", { activeDeadlineSeconds: 60 }, {}, { reason: "DeadlineExceeded" }],
  ["heeds suspend while Waiting", "Waiting", SUSPEND, {}, { jobDeploymentStatus: "Suspending" }],
  ["finishes a suspension that was taken back", "Suspending", {}, {}, { jobDeploymentStatus: "Suspending" }],
  [
    "starts no retry beside the old cluster",
    "Retrying",
    {},
    {},
    { jobDeploymentStatus: "Retrying", rayClusterName: "cluster" },
  ],
  [
    "follows a sidecar that ended before the workers came",
    "Initializing",
    { submissionMode: "SidecarMode" },
    { cluster: starting, submitterEnd: ended(1) },
    { jobDeploymentStatus: "Running" },
  ],
  [
    "resumes an attempt that KubeRay dropped",
    "ValidationFailed",
    {},
    {},
    { jobDeploymentStatus: "Running", jobId: "id" },
  ],
])("a job %s", ([, jobDeploymentStatus, spec, seen, expected]) => {
  const status = {
    jobDeploymentStatus,
    jobId: "id",
    rayClusterName: "cluster",
    dashboardURL: "head:8265",
    startTime: secondsAgo(100),
  };
  const job = rayJob()
    .with({ ...spec })
    .stored(status);
  const all = { cluster, own: true, head: pod("head"), hasLeftovers: true, ...seen };
  expect(
    statusAfter(job, updateOf(nextStatus(job, all, { statusMs: 300_000, submitterMs: 300_000 }, NOW)), NOW),
  ).toMatchObject(expected);
});

test("Ray's log, which repeats the entrypoint, is in the job's message and not in its events", () => {
  const message =
    "Job entrypoint command failed with exit code 1, last available logs (truncated):\nRunning entrypoint: x";
  const job = rayJob().mode("HTTPMode").stored({ jobDeploymentStatus: "Running" });
  const seen: Attempt = {
    cluster,
    own: true,
    hasLeftovers: true,
    report: { is: "known", info: { status: "FAILED", message } },
  };
  expect(statusAfter(job, updateOf(nextStatus(job, seen, { statusMs: 1, submitterMs: 1 }, NOW)), NOW)).toMatchObject({
    message,
    lifecycle: { message: "Job entrypoint command failed with exit code 1" },
  });
});

test.for([
  ["waiting", "Retrying"],
  ["running", "Initializing"],
] as const)("an edit to a job whose head is Pending, with its sidecar %s, leaves it %s", ([state, expected]) => {
  const job = rayJob().mode("SidecarMode").stored({ jobDeploymentStatus: "Initializing", rayClusterName: "cluster" });
  const stuck = rayCluster().annotated({ "remuda.dev/made-from": "older" }).stored({ reason: "no such image" });
  const submitter = { name: SUBMITTER, ready: false, restartCount: 0, state: { [state]: {} } };
  const head = pod("head", {}, { phase: "Pending", containerStatuses: [submitter] });
  const seen = { cluster: stuck, own: true, head, hasLeftovers: true };
  expect(
    statusAfter(job, updateOf(nextStatus(job, seen, { statusMs: 1, submitterMs: 1 }, NOW)), NOW).jobDeploymentStatus,
  ).toBe(expected);
});

test.for([
  ["in its queue", preempted, "DeleteCluster"],
  ["starting", starting, "DeleteNone"],
] as const)("a job that fails while its cluster is %s", ([, cluster, policy]) => {
  const job = rayJob()
    .with({ activeDeadlineSeconds: 60 })
    .stored({ jobDeploymentStatus: "Initializing", rayClusterName: "cluster", startTime: secondsAgo(100) });
  const status = statusAfter(
    job,
    updateOf(nextStatus(job, { cluster, own: true, hasLeftovers: true }, { statusMs: 1, submitterMs: 1 }, NOW)),
    NOW,
  );
  expect(status.jobDeploymentStatus).toBe("Failed");
  expect(dueDeletion(job.spec, status, "DeleteCluster", NOW).policy).toBe(policy);
});

test.for([
  ["ValidationFailed", undefined],
  ["Unschedulable", undefined],
  ["JobStatusUnknown", "JobStatusUnknown"],
])("until Ray is asked, a running job whose reason was %s shows %s", ([reason, shown]) => {
  const lifecycle = { phase: "Running", since: timestamp(NOW), reason, message: "an earlier problem" };
  const job = rayJob().stored({
    jobDeploymentStatus: "Running",
    message: lifecycle.message,
    lifecycle,
    succeeded: 0,
    failed: 0,
  });
  const attempt = { cluster: rayCluster().stored({ state: "ready" }), own: false, hasLeftovers: true };
  const status = statusAfter(job, updateOf(nextStatus(job, attempt, { statusMs: 1, submitterMs: 1 }, NOW)), NOW);
  expect([status.lifecycle?.reason, status.message]).toEqual([shown, shown && lifecycle.message]);
});

test.for([
  [true, "FAILED", { jobDeploymentStatus: "Retrying", failed: 0 }],
  [true, "SUCCEEDED", { jobDeploymentStatus: "Complete", failed: 0 }],
  [false, "FAILED", { jobDeploymentStatus: "Failed", failed: 1 }],
] as const)("with workers lost to a preemption: %s, a job that has %s", ([wasShrunk, end, expected]) => {
  const job = rayJob().with(HTTP).stored({ jobDeploymentStatus: "Running", succeeded: 0, failed: 0 });
  const attempt = { cluster, own: true, hasLeftovers: true, wasShrunk, report: says(end) };
  expect(nextStatus(job, attempt, { statusMs: 1, submitterMs: 1 }, NOW).status).toMatchObject(expected);
});

const SILENT: Report = { is: "unreachable", message: "timed out" };

test.for<[string, number, Partial<Attempt>, string | undefined]>([
  ["Ray has stopped its job", 1, { report: says("STOPPED") }, "STOPPED"],
  ["its cluster is gone", 1, { cluster: undefined }, "STOPPED"],
  ["Ray has forgotten its job", 1, { report: { is: "lost" } }, "STOPPED"],
  ["Ray may yet answer", 1, { report: SILENT }, "RUNNING"],
  ["Ray has not been asked", 600, {}, "RUNNING"],
  ["Ray has not answered for a minute", 60, { report: SILENT }, undefined],
])("the jobStatus of a failed RayJob when %s", ([, seconds, seen, expected]) => {
  const failed = { jobDeploymentStatus: "Failed", jobStatus: "RUNNING", dashboardURL: "head:8265" };
  const job = rayJob().stored({ ...failed, endTime: secondsAgo(seconds) });
  const attempt = { cluster, own: true, hasLeftovers: true, ...seen };
  expect(nextStatus(job, attempt, { statusMs: 1, submitterMs: 1 }, NOW).status.jobStatus).toBe(expected);
});

test.for([
  [10, { jobDeploymentStatus: "Initializing" }],
  [300, { jobDeploymentStatus: "Failed", reason: "JobStatusCheckTimeoutExceeded" }],
] as const)("a job with an id of its user's does not start unasked, after %s s of silence", ([seconds, expected]) => {
  const status = { jobDeploymentStatus: "Initializing", jobStatusCheckFailureStartTime: secondsAgo(seconds) };
  const job = rayJob().with({ jobId: "mine" }).stored(status);
  const attempt = { cluster, own: true, hasLeftovers: true, checksId: true, report: SILENT };
  expect(nextStatus(job, attempt, { statusMs: 300_000, submitterMs: 1 }, NOW).status).toMatchObject(expected);
});
