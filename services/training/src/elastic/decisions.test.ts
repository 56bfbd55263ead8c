import { describe, expect, test } from "vitest";
import { aiJob, replicas } from "../../../../test/support/elastic.ts";
import { decideOnSizes } from "./decisions.ts";
import { ago, exited, type Fate, NOW, play, silentFor } from "./job.fixture.ts";
import { backoffEnds } from "./restarts.ts";
import { growsAt, podSetOf } from "./sizes.ts";

const R = "restart";
const [OK, BAD] = [exited(0), exited(1)];
const LOST: Fate = { node: { is: "gone" } };
const workers = (role = replicas(2)) => aiJob().role("worker", role).with({ restartingExitCode: "137, 128" });

describe("restarts", () => {
  const MISHAPS = {
    "a listed code": exited(137),
    "another code": BAD,
    "a gone node": LOST,
    "a silent node": silentFor(30),
  };
  const POLICIES = [
    ["Never", "Failed", "Failed", "NodeFail", "NodeFail"],
    ["OnFailure", R, R, "NodeFail", "NodeFail"],
    ["ExitCode", R, "Failed", "NodeFail", "NodeFail"],
    ["OnNodeFail", "Failed", "Failed", R, R],
    ["OnNodeFailWithExitCode", R, "Failed", R, R],
    ["Always", R, R, R, R],
  ] as const;
  const SCOPES = [
    ["All", ["ps-0", "worker-0", "worker-1"], { ps: 1, Worker: 2 }],
    ["Replica", ["worker-0", "worker-1"], { ps: 0, Worker: 2 }],
    ["Pod", ["worker-1"], { ps: 0, Worker: 2 }],
  ] as const;

  describe.for(POLICIES)("under %s", ([policy, ...outcomes]) => {
    describe.for(SCOPES)("in scope %s", ([scope, replaced, counts]) => {
      const worker = replicas(2).restarts(policy, scope).with({ restartLimit: 2 });
      const job = aiJob().role("ps").role("Worker", worker).with({ restartingExitCode: "137,128" });

      test.for(Object.entries(MISHAPS).map(([name, fate], i) => [name, outcomes[i], fate] as const))(
        "%s leads to: %s",
        ([, outcome, fate]) => {
          const played = play(job, { "worker-1": fate }, { RestartCount: { Worker: 1 } });
          expect([played.outcome, played.replaced]).toEqual([outcome, outcome === R ? replaced : []]);
          expect(played.decision?.RestartCount).toEqual(outcome === R ? counts : undefined);
          const spent = play(job, { "worker-1": fate }, { RestartCount: { Worker: 2 } });
          expect(spent.outcome).toBe(fate.node ? "NodeFail" : "Failed");
        },
      );

      test.for([
        ["a success", OK],
        ["a success on a node that has since gone", { ...OK, ...LOST }],
        ["a node that is silent for a moment", silentFor(29)],
        ["a pod that someone deletes", { ...exited(137), deleted: true }],
      ] as const)("%s leads to nothing", ([, fate]) => {
        expect(play(job, { "worker-1": fate }).outcome).toBe("nothing");
      });
    });
  });

  test.for([
    [{ "aitj-a": 137, "aitj-b": 128 }, R],
    [{ "aitj-a": 137, "aitj-b": 0 }, "Failed"],
    [{ "aitj-a": 137, sidecar: 1 }, R],
    [{ sidecar: 137 }, "Failed"],
  ] as const)("the exit codes %j lead to: %s", ([codes, outcome]) => {
    expect(play(workers(replicas(2).restarts("ExitCode")), { "worker-0": exited(codes) }).outcome).toBe(outcome);
  });

  test.for([
    ["after a peer's, in its scope", "All", exited(137, 5), exited(1, 4), R],
    ["before a peer's", "All", exited(137, 5), exited(1, 6), "Failed"],
    ["after a peer's, outside its scope", "Pod", exited(137, 5), exited(1, 4), "Failed"],
    ["after a peer's node fell silent", "All", silentFor(5), exited(1, 4), "nothing"],
  ] as const)("a failure with no restart of its own %s", ([, scope, first, second, outcome]) => {
    const job = workers(replicas(2).restarts("OnNodeFailWithExitCode", scope));
    expect(play(job, { "worker-0": second, "worker-1": first }).outcome).toBe(outcome);
  });

  test("a pod that is being replaced is not counted again", () => {
    const job = workers(replicas(2).restarts("OnFailure", "Pod"));
    expect(play(job, { "worker-0": BAD }, play(job, { "worker-0": BAD }).decision).outcome).toBe("nothing");
  });

  test.for([
    [2, 10, undefined],
    [3, 10, 2],
    [6, 10, 16],
    [50, 10, 300],
    [50, 600, undefined],
  ] as const)("after %i restarts, the last %i s ago, the next waits %s s", ([restarts, since, wait]) => {
    const backoff = { restarts, lastTime: ago(since) };
    const { job, decision } = play(workers(replicas(1).restarts("Always")), { "worker-0": BAD }, { backoff });
    expect(backoffEnds({ ...job, status: decision })).toBe(wait ? NOW.getTime() + wait * 1000 : 0);
  });

  const waiting = { waiting: { reason: "ImagePullBackOff" } };
  const containerStatuses = [{ name: "aitj-main", ready: false, restartCount: 0, state: waiting }];
  test.for([
    [{}, 1000, "nothing"],
    [{ AITJ_CREATING_RESTART_SECONDS: "1h" }, 899, "nothing"],
    [{ AITJ_CREATING_RESTART_SECONDS: "1h" }, 900, R],
    [{ AITJ_CREATING_RESTART_SECONDS: "1h", AITJ_CREATING_FAILS: "true" }, 900, R],
    [{ AITJ_CREATING_RESTART_SECONDS: "30m" }, 900, "nothing"],
    [{ AITJ_CREATING_RESTART_SECONDS: "30m", AITJ_CREATING_FAILS: "true" }, 900, "Failed"],
  ] as const)("with %j, a pod that has had no image for %i s leads to: %s", ([settings, age, outcome]) => {
    const conditions = [{ type: "Creating", status: "True", lastTransitionTime: ago(1800) }];
    const status = { phase: "Pending", startTime: ago(age), containerStatuses };
    expect(play(workers(), { "worker-0": { status } }, { conditions }, settings).outcome).toBe(outcome);
  });
});

describe("endings", () => {
  const POLICIES = ["All", "Any", "Rank0", "None"] as const;
  const ENDS = [
    ["completePolicy", "Succeed", OK],
    ["failPolicy", "Failed", BAD],
    ["failPolicy", "NodeFail", LOST],
  ] as const;

  describe.for(ENDS)("%s toward %s", ([field, phase, fate]) => {
    const ending = (replicas: readonly string[]) => Object.fromEntries(replicas.map((replica) => [replica, fate]));

    test.for([
      [["worker-1"], ["Any"]],
      [["worker-0"], ["Any", "Rank0"]],
      [
        ["worker-0", "worker-1"],
        ["All", "Any", "Rank0"],
      ],
    ] as const)("of a role is met by %j under %j", ([ended, met]) => {
      const outcomes = POLICIES.map(
        (policy) => play(workers(replicas(2).with({ [field]: policy })), ending(ended)).outcome,
      );
      expect(outcomes).toEqual(POLICIES.map((policy) => (met.some((each) => each === policy) ? phase : "nothing")));
    });

    test.for([
      [["a-0"], ["Any"]],
      [
        ["a-0", "b-0"],
        ["All", "Any"],
      ],
    ] as const)("of a job is met by %j under %j", ([ended, met]) => {
      const job = aiJob().role("a").role("b").role("empty", replicas(0));
      const outcomes = POLICIES.map((policy) => play(job.with({ [field]: policy }), ending(ended)).outcome);
      expect(outcomes).toEqual(POLICIES.map((policy) => (met.some((each) => each === policy) ? phase : "nothing")));
    });
  });

  test("completion comes before failure, restart and the time limit", () => {
    const job = aiJob().role("a").role("b").role("c", replicas(1).restarts("Always"));
    const fates = { "a-0": OK, "b-0": BAD, "c-0": BAD };
    expect(play(job.with({ completePolicy: "Any", timeLimit: 1 }), fates, { startRunningTime: ago(9) }).outcome).toBe(
      "Succeed",
    );
  });

  test.for([
    [undefined, "nothing"],
    [ago(59), "nothing"],
    [ago(60), "Timeout"],
  ])("a limit of 60 s from %s leads to: %s", ([startRunningTime, outcome]) => {
    expect(play(workers().with({ timeLimit: 60 }), {}, { startRunningTime }).outcome).toBe(outcome);
  });
});

describe("sizes", () => {
  const recorded = { roles: { worker: { replicas: 3, attempt: 0 } } };

  test.for([
    ["Never", 5, "unmanaged", 3, undefined],
    ["Manual", 5, "unmanaged", 5, 5],
    ["Manual", 2, "admitted", 2, 2],
    ["Manual", 5, "admitted", 4, undefined],
    ["Manual", 5, "admitted", 5, 5],
    ["Auto", 5, "unmanaged", 8, 5],
    ["Auto", 5, "admitted", 3, undefined],
    ["Auto", 5, "admitted", 7, 7],
  ] as const)(
    "%s at 3, with replicas %i, %s with %i granted, goes to %s",
    ([edlPolicy, count, state, granted, size]) => {
      const role = replicas(count).with({ edlPolicy, minReplicas: 2, maxReplicas: 8 });
      const { job, spec, replicas: all } = play(workers(role), {}, recorded);
      const step = decideOnSizes(job, spec, all, { state, granted: () => granted }, NOW);
      expect(step?.decision.roles).toEqual(size && { worker: { replicas: size, attempt: 1 } });
      expect(step?.decision.RestartCount).toBeUndefined();
    },
  );

  test.for<[string, object, number]>([
    ["has never been resized", {}, 8],
    ["was resized a moment ago", { resizeTime: ago(299) }, 3],
    ["was resized an interval ago", { resizeTime: ago(301) }, 8],
    ["has begun to finish", { roles: { worker: { replicas: 3, attempt: 0, succeeded: [0] } } }, 3],
  ])("an Auto role that %s", ([, status, count]) => {
    const { job, spec } = play(workers(replicas(3).elastic("Auto", 2, 8)), {}, { ...recorded, ...status });
    const mayGrow = growsAt(job, { AITJ_GROW_INTERVAL_SECONDS: 300 }) <= NOW.getTime();
    expect(podSetOf(job, spec.roles[0]!, mayGrow)).toMatchObject({ count, minCount: 2 });
  });
});
