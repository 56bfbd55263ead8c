import fc from "fast-check";
import { expect, test } from "vitest";
import { NOW, rayCluster, rayJob, secondsAgo } from "../ray.fixture.ts";
import { dueDeletion } from "./deletion.ts";
import { asArgument } from "./submission.ts";
import { readJob } from "./validate.ts";

const rule = (policy: string, ttlSeconds = 0, condition: object = { jobStatus: "FAILED" }) => ({
  policy,
  condition: { ...condition, ttlSeconds },
});
const rules = (...deletionRules: object[]) => ({ deletionStrategy: { deletionRules } });
const pair = (policy?: string) => ({
  deletionStrategy: { onSuccess: { policy: "DeleteSelf" }, onFailure: { policy } },
});
const RULES = "spec.deletionStrategy.deletionRules";

test.for<[string, ReturnType<typeof rayJob>]>([
  ["metadata.name", rayJob("a".repeat(48))],
  ["spec.rayClusterSpec", rayJob().with({ rayClusterSpec: undefined })],
  [
    "spec.rayClusterSpec.upgradeStrategy",
    rayJob().cluster(rayCluster().with({ upgradeStrategy: { type: "Recreate" } })),
  ],
  ["spec.clusterSelector", rayJob().with({ clusterSelector: { app: "ray" } })],
  ["spec.entrypoint", rayJob().runs(" ")],
  ["spec.entrypoint", rayJob().runs("x".repeat(130_000))],
  ["spec.jobId", rayJob().with({ jobId: "../a" })],
  ["spec.entrypointResources.TPU", rayJob().with({ entrypointResources: '{"TPU": "4"}' })],
  ["spec.activeDeadlineSeconds", rayJob().with({ activeDeadlineSeconds: 0 })],
  ["spec.suspend", rayJob().with({ suspend: true })],
  ["spec.ttlSecondsAfterFinished", rayJob().with({ ttlSecondsAfterFinished: 1 })],
  ["spec.backoffLimit", rayJob().on("shared").with({ backoffLimit: 1 })],
  ["spec.backoffLimit", rayJob().mode("InteractiveMode").with({ backoffLimit: 1 })],
  ["spec.submissionMode", rayJob().on("shared").mode("SidecarMode")],
  ["spec.submitterConfig", rayJob().mode("SidecarMode").with({ submitterConfig: {} })],
  ["spec.deletionStrategy.onFailure.policy", rayJob().with(pair())],
  ["spec.shutdownAfterJobFinishes", rayJob().with({ ...rules(rule("DeleteSelf")), shutdownAfterJobFinishes: true })],
  [
    `${RULES}[0].policy`,
    rayJob()
      .on("shared")
      .with(rules(rule("DeleteCluster"))),
  ],
  [
    `${RULES}[0].policy`,
    rayJob()
      .cluster(rayCluster().autoscaled())
      .with(rules(rule("DeleteWorkers"))),
  ],
  [`${RULES}[1]`, rayJob().with(rules(rule("DeleteSelf"), rule("DeleteSelf", 5)))],
  [`${RULES}[1].condition.ttlSeconds`, rayJob().with(rules(rule("DeleteSelf", 1), rule("DeleteCluster", 5)))],
])("a problem in %s is refused by that name", ([field, builder]) => {
  expect(() => readJob(builder.stored())).toThrow(expect.objectContaining({ name: "InvalidSpec", field }));
});

test.for<[object, string, number?]>([
  [{}, "DeleteNone"],
  [{ shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 10 }, "DeleteCluster"],
  [{ shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 15 }, "DeleteNone", 5],
  [{ shutdownAfterJobFinishes: true, ...pair("DeleteWorkers") }, "DeleteWorkers"],
  [rules(rule("DeleteCluster", 5), rule("DeleteWorkers"), rule("DeleteSelf", 30)), "DeleteCluster", 20],
  [
    rules(
      rule("DeleteSelf", 0, { jobStatus: "SUCCEEDED" }),
      rule("DeleteWorkers", 0, { jobDeploymentStatus: "Failed" }),
    ),
    "DeleteWorkers",
  ],
])("10 s after a failure, %j calls for %s", ([spec, policy, seconds]) => {
  const status = {
    jobStatus: "FAILED",
    jobDeploymentStatus: "Failed",
    endTime: secondsAgo(10),
    failed: 1,
    succeeded: 0,
  };
  const nextAt = seconds && NOW.getTime() + seconds * 1000;
  expect(
    dueDeletion(
      rayJob()
        .with({ ...spec })
        .stored().spec,
      status,
      "DeleteCluster",
      NOW,
    ),
  ).toEqual({ policy, nextAt });
});

test("any text passes as an argument, with nothing in it for the kubelet to expand", () => {
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom("$", "(", "\\", '"'), fc.string({ unit: "binary", maxLength: 1 })),
  });
  fc.assert(
    fc.property(text, (entrypoint) => {
      expect(asArgument({ entrypoint })).toMatch(/^[ -#%-~]*$/);
      expect(JSON.parse(asArgument({ entrypoint }))).toEqual({ entrypoint });
    }),
    { seed: 1 },
  );
});
