import { Job, type TrainJobStatus } from "@remuda/core/resources";
import { statusAfter } from "@remuda/core/workload";
import { describe, expect, test } from "vitest";
import { updateOf } from "../job/status.ts";
import {
  asStored,
  group,
  initializer,
  planFor,
  type RuntimeBuilder,
  runtime,
  trainer,
  trainJob,
} from "../plan/plan.fixture.ts";
import { cleanupOf } from "./cleanup.ts";
import { endOrReplace } from "./decisions.ts";
import { gangOf } from "./gang.ts";
import { phaseOf } from "./phase.ts";
import { progressOf } from "./progress.ts";

const at = (seconds: number) => new Date(Date.parse("2026-01-01T00:00:00Z") + seconds * 1000);
const failure = (reason: string, message = "") => ({
  conditions: [{ type: "Failed", status: "True", reason, message }],
});
const STATES = {
  starting: { active: 1 },
  ready: { active: 1, ready: 1 },
  complete: { succeeded: 1, completionTime: at(0).toISOString(), conditions: [{ type: "Complete", status: "True" }] },
  failed: failure("BackoffLimitExceeded"),
  evicted: failure("PodFailurePolicy", "Pod team/x has condition DisruptionTarget"),
};

function job(group: string, state: keyof typeof STATES, annotations = {}, index = 0) {
  const metadata = {
    name: `job-${group}-${index}`,
    labels: { "jobset.sigs.k8s.io/replicatedjob-name": group, "jobset.sigs.k8s.io/job-index": String(index) },
    annotations,
  };
  return asStored(Job, { apiVersion: "batch/v1", kind: "Job", metadata, spec: {}, status: STATES[state] });
}

function look(from: RuntimeBuilder, jobs: readonly Job[], status?: TrainJobStatus, builder = trainJob(), now = at(10)) {
  const plan = planFor(builder, from);
  const owner = builder.stored(status);
  const progress = progressOf(owner, plan.groups, { jobs, pods: [] });
  const change = endOrReplace(owner, plan, progress, now);
  const update = change && updateOf(change, undefined, now);
  return {
    progress,
    next: update && statusAfter(owner, update, now),
    due: progress.groups
      .filter(({ awaits, complete }) => awaits.length === 0 && !complete)
      .map(({ group }) => group.name),
    gang: gangOf(owner, progress, undefined).map(({ group }) => group.name),
    current: phaseOf(owner, progress),
  };
}

const pair = () => runtime().groups(group("a"), group("b"));
const succeeding = (operator: string, ...targetReplicatedJobs: string[]) =>
  pair().template({ successPolicy: { operator, targetReplicatedJobs } });
const IGNORING = "RestartJobSetAndIgnoreMaxRestarts";

test.for([
  ["all must complete", pair(), "complete", "ready", undefined],
  ["all have", pair(), "complete", "complete", "AllJobsCompleted"],
  ["any will do", succeeding("Any"), "ready", "complete", "AllJobsCompleted"],
  ["only the targets count", succeeding("All", "a"), "complete", "ready", "AllJobsCompleted"],
  ["others do not", succeeding("Any", "a"), "ready", "complete", undefined],
  ["failure comes before success", succeeding("Any"), "complete", "failed", "FailedJobs"],
  ["no rule means a restart", pair().restarts(2), "ready", "failed", "Restarting"],
  ["the budget is spent", pair().restarts(1), "ready", "failed", "ReachedMaxRestarts"],
  [
    "a rule ignores the budget",
    pair().restarts(1, { action: IGNORING, onJobFailureReasons: ["PodFailurePolicy"] }),
    "evicted",
    "ready",
    "Restarting",
  ],
  [
    "but only for its reason",
    pair().restarts(1, { action: IGNORING, onJobFailureReasons: ["PodFailurePolicy"] }),
    "failed",
    "ready",
    "ReachedMaxRestarts",
  ],
  [
    "a pattern in Go's syntax",
    pair().restarts(1, { action: IGNORING, onJobFailureMessagePatterns: ["(?i)disruption[[:alpha:]]+$"] }),
    "evicted",
    "ready",
    "Restarting",
  ],
  [
    "a rule for another group",
    pair().restarts(2, { action: "FailJobSet", targetReplicatedJobs: ["a"] }),
    "ready",
    "failed",
    "Restarting",
  ],
  [
    "the first rule wins",
    pair().restarts(2, { action: "FailJobSet", targetReplicatedJobs: ["b"] }, { action: IGNORING }),
    "failed",
    "failed",
    "FailJobSetFailurePolicyAction",
  ],
] as const)("policies, after one restart: %s", ([, from, a, b, reason]) => {
  expect(look(from, [job("a", a), job("b", b)], { restartsCountTowardsMax: 1 }).next?.lifecycle?.reason).toBe(reason);
});

describe("a new attempt", () => {
  const staged = () => runtime().groups(initializer(), group("peer"), trainer().after("dataset-initializer"));
  const finished = [job("dataset-initializer", "complete"), job("peer", "complete")];

  test("after a failure is counted once, and replaces every Job", () => {
    const jobs = [...finished, job("node", "failed")];
    const { next } = look(staged().restarts(5), jobs);
    expect(next).toMatchObject({
      attempt: 1,
      restarts: 1,
      restartsCountTowardsMax: 1,
      lifecycle: { counts: { restarted: 1 } },
    });
    expect(look(staged().restarts(5), jobs, next)).toMatchObject({
      next: undefined,
      progress: { leftovers: jobs },
      due: ["dataset-initializer", "peer"],
    });
  });

  test("that ignores the budget leaves it alone", () => {
    expect(look(pair().restarts(0, { action: IGNORING }), [job("a", "failed")]).next).toMatchObject({
      restarts: 1,
      restartsCountTowardsMax: 0,
    });
  });

  test("after a suspension keeps finished steps, reruns finished peers, and does not blame the pods that it stopped", () => {
    const { next } = look(staged(), [...finished, job("node", "ready")], undefined, trainJob().suspended());
    const after = look(staged(), [...finished, job("node", "failed")], next, trainJob().suspended());
    expect(after).toMatchObject({ next: undefined, due: ["peer", "node"], progress: { jobs: [finished[0]] } });
  });
});

test.for([
  ["not before it", {}, false, 29, undefined],
  ["at it", {}, false, 30, "DeadlineExceeded"],
  ["counted from the last resume", { resumeTime: at(20).toISOString() }, false, 49, undefined],
  ["never while suspended", {}, true, 99, "Suspended"],
] as const)("a deadline of 30 s: %s", ([, status, suspend, seconds, reason]) => {
  const builder = trainJob().suspended(suspend).spec({ activeDeadlineSeconds: 30 });
  expect(look(runtime(), [], status, builder, at(seconds)).next?.lifecycle?.reason).toBe(reason);
});

describe("order", () => {
  const steps = () =>
    runtime().groups(
      initializer(),
      group("node").replicas(2).after("dataset-initializer"),
      trainer("launcher").after("node", "Ready"),
    );
  const done = job("dataset-initializer", "complete");

  test.for([
    [[], ["dataset-initializer"], "Initializing"],
    [[job("dataset-initializer", "ready")], ["dataset-initializer"], "Initializing"],
    [[done, job("node", "ready"), job("node", "starting", {}, 1)], ["node"], "Starting"],
    [[done, job("node", "ready"), job("node", "complete", {}, 1)], ["node", "launcher"], "Starting"],
    [[done, job("node", "starting"), job("launcher", "ready")], ["node", "launcher"], "Starting"],
    [
      [done, job("node", "ready"), job("node", "ready", {}, 1), job("launcher", "ready")],
      ["node", "launcher"],
      undefined,
    ],
  ] as const)("case %# runs $1", ([jobs, due, reason]) => {
    const seen = look(steps(), jobs);
    expect([seen.due, seen.current.reason, seen.current.phase]).toEqual([due, reason, reason ? "Pending" : "Running"]);
  });

  test("InOrder makes each group wait for the one before", () => {
    const from = () => pair().template({ startupPolicy: { startupPolicyOrder: "InOrder" } });
    expect([look(from(), []).due, look(from(), [job("a", "ready")]).due]).toEqual([["a"], ["a", "b"]]);
  });

  test("cards are booked for one step at a time, and a launcher's with its workers'", () => {
    expect([look(steps(), []).gang, look(steps(), [done]).gang]).toEqual([
      ["dataset-initializer"],
      ["node", "launcher"],
    ]);
  });

  test("a group that runs without a booking does not keep a later one out of the queue", () => {
    const from = runtime().groups(group("server"), initializer(), trainer().after("dataset-initializer"));
    expect(look(from, [job("server", "ready"), done]).gang).toEqual(["node"]);
  });
});

test.for([
  ["starting", true],
  ["failed", true],
  ["complete", false],
] as const)("once its pods are gone, a Job that is %s keeps their crash in the status: %s", ([state, keeps]) => {
  const message = "pod job-a-0-0-x: container a exited with code 1: CUDA out of memory";
  const lastCrash = { job: "job-a-0", reason: "ContainerRestarted", message };
  const { current } = look(pair(), [job("a", state), job("b", "ready")], { lastCrash });
  expect(current.message).toEqual(keeps ? message : undefined);
});

test.for([
  [4, ["job-a-0", "job-b-0"], false, at(5).getTime()],
  [5, ["job-a-0"], false, at(60).getTime()],
  [60, [], true, Number.POSITIVE_INFINITY],
] as const)("%s s after the end, %j remain", ([seconds, names, expired, next]) => {
  const jobs = [
    job("a", "complete"),
    job("b", "complete", { "remuda.dev/ttl-seconds-after-finished": "5" }),
    job("c", "ready"),
  ];
  const cleanup = cleanupOf({ cleanupTime: at(60).toISOString() }, jobs, at(seconds));
  expect([cleanup.keep.map(({ metadata }) => metadata.name), cleanup.expired, cleanup.next]).toEqual([
    names,
    expired,
    next,
  ]);
});
