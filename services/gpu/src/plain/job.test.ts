import { Job } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { podsWantedBy } from "./job.ts";

const metadata = { name: "j", uid: "j", resourceVersion: "1", creationTimestamp: "2030-01-01T00:00:00Z" };

test.for([
  [{ parallelism: 4, completions: 10 }, {}, 4],
  [{ parallelism: 4, completions: 2 }, {}, 2],
  [{ parallelism: 4, completions: 10 }, { succeeded: 7 }, 3],
  [{ parallelism: 4, completions: 10 }, { succeeded: 5, failedIndexes: "1,3-5" }, 1],
  [{ parallelism: 4 }, {}, 4],
  [{ parallelism: 4 }, { succeeded: 1 }, 0],
  [{ parallelism: 4, suspend: true }, {}, 0],
  [{ parallelism: 4 }, { conditions: [{ type: "FailureTarget", status: "True" }] }, 0],
] as const)("a Job with %j and the status %j wants %i pods", ([spec, status, pods]) => {
  expect(podsWantedBy(Job.schema.parse({ apiVersion: "batch/v1", kind: "Job", metadata, spec, status }))).toBe(pods);
});
