import { Job, type JobSetStatus, Pod } from "@remuda/core/resources";
import { statusAfter } from "@remuda/core/workload";
import { describe, expect, test } from "vitest";
import { endOrReplace, interrupted, withCounts } from "../engine/decisions.ts";
import { gangOf, podSetsOf } from "../engine/gang.ts";
import { barrierOf } from "../engine/in-place.ts";
import { jobManifest } from "../engine/manifests.ts";
import { phaseOf } from "../engine/phase.ts";
import { progressOf } from "../engine/progress.ts";
import { asStored, group, type JobSetBuilder, jobSet } from "../plan/plan.fixture.ts";
import { planOf } from "./plan.ts";
import { runOf, updateOf } from "./status.ts";

const NOW = new Date("2026-01-01T00:01:00Z");
const label = (name: string) => `jobset.sigs.k8s.io/${name}`;
const ended = (type: string, second = 0) => ({
  conditions: [
    { type, status: "True", reason: "BackoffLimitExceeded", lastTransitionTime: `2026-01-01T00:00:0${second}Z` },
  ],
});
const STATES = {
  starting: { active: 1 },
  ready: { active: 1, ready: 1 },
  complete: { succeeded: 1, ...ended("Complete") },
  completeLater: { succeeded: 1, ...ended("Complete", 9) },
  failed: ended("Failed"),
};

function job(name: string, index: number, state: keyof typeof STATES, more: Record<string, string> = {}) {
  const labels = { [label("replicatedjob-name")]: name, [label("job-index")]: String(index), ...more };
  const metadata = { name: `js-${name}-${index}`, labels };
  return asStored(Job, { apiVersion: "batch/v1", kind: "Job", metadata, spec: {}, status: STATES[state] });
}

function look(builder: JobSetBuilder, jobs: Job[] = [], status?: JobSetStatus, pods: Pod[] = []) {
  const owner = builder.stored(status);
  const { plan, layout } = planOf(owner);
  if (plan instanceof Error) throw plan;
  const run = runOf(owner);
  const progress = progressOf(run, layout!.groups, { jobs, pods });
  const change = endOrReplace(run, plan, progress, NOW) ?? {
    state: withCounts(run.status, progress),
    ...phaseOf(run, progress),
  };
  const next = statusAfter(owner, updateOf(change, plan, NOW), NOW);
  return {
    next,
    conditions: next.conditions?.map(({ type, status, reason }) => `${type}=${status} ${reason}`),
    leftovers: progress.leftovers.map(({ metadata }) => metadata.name),
    podSets: gangOf(run, progress, undefined).flatMap((each) => podSetsOf(run, each)),
    manifest: (index = 0) => jobManifest(run, plan, plan.groups[0]!, index),
    barrier: barrierOf(run.status, progress),
    preempted: statusAfter(owner, updateOf({ state: interrupted(run, progress) }, plan, NOW), NOW),
  };
}

const pair = () => jobSet("js", group("a").replicas(2));

describe("a Job", () => {
  test("keeps its template's size, mode and replacement policy, and Trainer's role label means nothing", () => {
    const spec = { parallelism: 2, completions: 10, completionMode: "NonIndexed" };
    const { manifest, podSets } = look(jobSet("js", group("a").role("trainer").replicas(3).job(spec)));
    expect(manifest().spec).toMatchObject({ ...spec, suspend: false });
    expect(manifest().spec.podReplacementPolicy).toBeUndefined();
    expect(podSets).toMatchObject([{ name: "a", count: 6 }]);
  });

  test("is booked for no more pods than it has completions", () => {
    expect(look(jobSet("js", group("a").job({ parallelism: 8, completions: 3 }))).podSets[0]?.count).toBe(3);
  });

  test("that completed before a preemption stays complete and unbooked, unlike one that did so as it was stopped", () => {
    const { preempted } = look(pair(), [job("a", 0, "ready"), job("a", 1, "complete")]);
    const after = look(pair(), [job("a", 0, "completeLater"), job("a", 1, "complete")], preempted);
    expect(after).toMatchObject({ leftovers: ["js-a-0"], podSets: [{ count: 1 }] });
    expect(after.next.terminalState).toBeUndefined();
  });
});

describe("conditions", () => {
  test("are absent while it simply runs, and tell how it ended", () => {
    expect(look(pair(), [job("a", 0, "ready"), job("a", 1, "ready")])).toMatchObject({
      conditions: undefined,
      next: { restarts: 0, replicatedJobsStatus: [{ name: "a", ready: 2, active: 2, succeeded: 0 }] },
    });
    expect(look(pair(), [job("a", 0, "complete"), job("a", 1, "complete")])).toMatchObject({
      conditions: ["Completed=True AllJobsCompleted"],
      next: { terminalState: "Completed" },
    });
    expect(look(pair(), [job("a", 0, "failed")])).toMatchObject({
      conditions: ["Failed=True FailedJobs"],
      next: { terminalState: "Failed" },
    });
  });

  test.for([
    [[], "DefaultFailurePolicy"],
    [[{ action: "RestartJobSet", name: "any" }], "FailurePolicy_any"],
    [[{ action: "RestartJobSet" }], "FailurePolicy_failurePolicyRule0"],
  ] as const)("show a restart under rules %j until every Job is ready", ([rules, reason]) => {
    const from = () => pair().restarts(1, ...rules);
    const { next, conditions } = look(from(), [job("a", 0, "failed")]);
    expect(conditions).toEqual([`RestartingJobSet=True ${reason}`]);
    const again = (state: "starting" | "ready") =>
      [0, 1].map((i) => job("a", i, state, { [label("restart-attempt")]: "1" }));
    expect(look(from(), again("starting"), next).conditions).toEqual(conditions);
    expect(look(from(), again("ready"), next).conditions).toEqual(["RestartingJobSet=False JobsReady"]);
  });

  test("follow a suspension, which begins no attempt", () => {
    const { next, conditions } = look(pair().spec({ suspend: true }), [job("a", 0, "ready")]);
    expect([conditions, next.attempt]).toEqual([["Suspended=True SuspendedJobs"], 0]);
    expect(look(pair(), [], next).conditions).toEqual(["Suspended=False ResumeJobs"]);
  });

  test("follow a start in order", () => {
    const from = () => jobSet("js", group("a"), group("b")).spec({ startupPolicy: { startupPolicyOrder: "InOrder" } });
    const { next, conditions } = look(from(), [job("a", 0, "ready")]);
    expect(conditions).toEqual(["StartupPolicyInProgress=True InOrderStartupPolicyInProgress"]);
    expect(look(from(), [job("a", 0, "ready"), job("b", 0, "ready")], next).conditions).toEqual([
      "StartupPolicyInProgress=False InOrderStartupPolicyCompleted",
      "StartupPolicyCompleted=True InOrderStartupPolicyCompleted",
    ]);
  });
});

describe("RestartJob", () => {
  const jobs = [job("a", 0, "ready"), job("a", 1, "failed")];

  test("replaces only the failed Job, once, and tells its pods so", () => {
    const from = () => pair().restarts(1, { action: "RestartJob" });
    const { next } = look(from(), jobs);
    const counts = { jobRestarts: [0, 1], jobRestartsCountTowardsMax: [0, 1], failed: 0 };
    expect(next).toMatchObject({ attempt: 0, restarts: 0, replicatedJobsStatus: [counts] });
    const after = look(from(), jobs, next);
    expect(after).toMatchObject({ leftovers: ["js-a-1"], next: { replicatedJobsStatus: [counts] } });
    expect([0, 1].map((i) => after.manifest(i).spec.template.metadata?.labels?.[label("job-restart-attempt")])).toEqual(
      ["0", "1"],
    );
  });

  test.for([
    ["RestartJob", "ReachedMaxRestarts"],
    ["RestartJobSet", "ReachedMaxRestarts"],
    ["RestartJobAndIgnoreMaxRestarts", "Restarting"],
  ])("shares its budget with whole restarts, so %s then gives %s", ([action, reason]) => {
    const counts = { name: "a", ready: 0, succeeded: 0, failed: 0, active: 0, suspended: 0 };
    const spent = { ...counts, jobRestarts: [0, 0], jobRestartsCountTowardsMax: [1, 0] };
    const { next } = look(pair().restarts(2, { action }), jobs, {
      restartsCountTowardsMax: 1,
      replicatedJobsStatus: [spent],
    });
    expect(next.lifecycle?.reason).toBe(reason);
    expect(next.replicatedJobsStatus?.[0]?.jobRestartsCountTowardsMax).toEqual([1, 0]);
  });
});

describe("InPlaceRestart", () => {
  const from = () =>
    jobSet("js", group("a").inPlace(2)).spec({ failurePolicy: { maxRestarts: 2, restartStrategy: "InPlaceRestart" } });
  const owner = job("a", 0, "ready");
  const pods = (attempts: readonly (number | string | undefined)[], restartCount = 0) =>
    attempts.map((attempt, i) =>
      asStored(Pod, {
        apiVersion: "v1",
        kind: "Pod",
        metadata: {
          name: `pod-${i}`,
          annotations: attempt === undefined ? {} : { [label("in-place-restart-attempt")]: String(attempt) },
          ownerReferences: [{ apiVersion: "batch/v1", kind: "Job", ...owner.metadata, controller: true }],
        },
        spec: { containers: [] },
        status: { containerStatuses: [{ name: "node", ready: true, restartCount }] },
      }),
    );

  test.for([
    [[0, undefined], {}, {}],
    [[0, "soon"], {}, {}],
    [[0, 0], {}, { currentInPlaceRestartAttempt: 0 }],
    [[0, 1], {}, { previousInPlaceRestartAttempt: 0 }],
    [[1, undefined], { previousInPlaceRestartAttempt: 1 }, { previousInPlaceRestartAttempt: 1 }],
    [[2, 2], {}, { currentInPlaceRestartAttempt: 2 }],
  ] as const)("pods at %j, after %j, are told %j", ([attempts, status, barrier]) => {
    expect(look(from(), [owner], status, pods(attempts)).barrier).toEqual(barrier);
  });

  test.for([
    ["the last attempt of the budget", pods([2, 1]), {}, undefined],
    ["one more", pods([3, 2]), {}, "Failed"],
    ["one more, after an uncounted restart", pods([3, 2]), { attempt: 0, restarts: 1 }, undefined],
    ["one more, after a preemption", pods([3, 2]), { inPlaceInterruptions: 1 }, undefined],
    ["a container that never reaches the barrier", pods([undefined], 3), {}, "Failed"],
  ] as const)("maxRestarts: %s", ([, seen, status, terminalState]) => {
    expect(look(from(), [owner], status, seen).next.terminalState).toBe(terminalState);
  });

  test("a preemption is discounted only if it ends an attempt that had begun", () => {
    const after = (attempts: number[]) =>
      look(from(), [owner], { currentInPlaceRestartAttempt: 0 }, pods(attempts)).preempted;
    expect([after([0, 0]), after([1]), after([])].map((each) => each.inPlaceInterruptions)).toEqual([
      1,
      undefined,
      undefined,
    ]);
  });
});

describe("exclusive placement", () => {
  const TOPOLOGY = "alpha.jobset.sigs.k8s.io/exclusive-topology";

  test("books each Job's pods as a pod set of their own, with the affinities that they will have", () => {
    const { podSets, manifest } = look(
      jobSet("js", group("a").replicas(2).pods(3)).meta({ annotations: { [TOPOLOGY]: "rack" } }),
    );
    expect(podSets).toMatchObject([0, 1].map((i) => ({ name: `a.${i}`, count: 3 })));
    const { metadata, spec } = manifest(1).spec.template;
    expect(spec.affinity).toEqual(podSets[1]?.template.spec.affinity);
    const own = { key: label("job-key"), operator: "In", values: [metadata?.labels?.[label("job-key")]] };
    expect(spec.affinity?.podAffinity).toMatchObject({
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey: "rack", labelSelector: { matchExpressions: [own] } },
      ],
    });
  });

  test("by node selector sends each Job to the nodes that are labelled for it", () => {
    const annotations = { [TOPOLOGY]: "rack", "alpha.jobset.sigs.k8s.io/node-selector": "true" };
    const { spec } = look(pair().meta({ annotations })).manifest(1).spec.template;
    expect([spec.nodeSelector, spec.tolerations, spec.affinity]).toEqual([
      { "alpha.jobset.sigs.k8s.io/namespaced-job": "team_js-a-1" },
      [{ key: "alpha.jobset.sigs.k8s.io/no-schedule", operator: "Exists", effect: "NoSchedule" }],
      undefined,
    ]);
  });
});

test("a restart that JobSet's operator had recorded is not undone by its counts from before", () => {
  const stale = { name: "a", ready: 0, succeeded: 1, failed: 0, active: 0, suspended: 0 };
  const { next, leftovers } = look(jobSet("js", group("a")), [job("a", 0, "complete")], {
    restarts: 1,
    replicatedJobsStatus: [stale],
  });
  expect([next.terminalState, next.attempt, leftovers]).toEqual([undefined, 1, ["js-a-0"]]);
});

const inPlace = { failurePolicy: { restartStrategy: "InPlaceRestart" } };

test.for([
  ["spec.replicatedJobs: needs at least one entry", jobSet("js")],
  ['metadata.name: "a.b" must start', jobSet("a.b", group("a"))],
  ["metadata.name: may have at most 51 characters with this JobSet", jobSet("j".repeat(52), group("a").pods(2))],
  ["spec.replicatedJobs[0].template.spec.completions: ", jobSet("js", group("a").job({ completions: "two" }))],
  [
    "spec.coordinator: the JobSet has no replicated job x, only a",
    pair().spec({ coordinator: { replicatedJob: "x" } }),
  ],
  [
    "spec.coordinator: a needs completionMode Indexed",
    jobSet("js", group("a").job({ completionMode: "NonIndexed" })).spec({ coordinator: { replicatedJob: "a" } }),
  ],
  ["spec.failurePolicy.rules[0].name: must start", pair().restarts(1, { action: "FailJobSet", name: "a-b" })],
  ["podReplacementPolicy: must be Failed", jobSet("js", group("a").job({ backoffLimit: 2 ** 31 - 1 })).spec(inPlace)],
  ["completions: must be set and equal", jobSet("js", group("a").inPlace(2).job({ completions: 3 })).spec(inPlace)],
  [
    "dependsOn: cannot wait for Complete",
    jobSet("js", group("a").inPlace(1), group("b").inPlace(1).after("a")).spec(inPlace),
  ],
] as const)("is refused with %s", ([text, builder]) => {
  expect(planOf(builder.stored()).plan).toMatchObject({ name: "InvalidSpec", message: expect.stringContaining(text) });
});
