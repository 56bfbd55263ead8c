import { expect, test, vi } from "vitest";
import { TIME_LIMIT_EXCEEDED } from "../terms.ts";
import { type AttemptView, FailureRecorder } from "./recorder.ts";

test("a new process leaves the record of a job that met its time limit as it is", async () => {
  const time = "2026-01-01T00:00:00Z";
  const failure = { cause: "TimeLimit", message: "its hour is over", time, pod: "job-0", node: "a" };
  const standInRecords = { get: async () => ({ metadata: {}, spec: { failure, logs: [] } }), update: vi.fn() };
  const recorder = new FailureRecorder({ kube: { client: () => standInRecords } } as never);
  const view = {
    workload: { kind: "TrainJob", metadata: { namespace: "team", name: "job", uid: "1" } },
    lifecycle: { phase: "Failed", reason: TIME_LIMIT_EXCEEDED, since: time },
    pods: [],
  } as unknown as AttemptView;

  expect(await recorder.record(view, new Date(Date.parse(time) + 60_000))).toEqual(failure);
  expect(standInRecords.update).not.toHaveBeenCalled();
});
