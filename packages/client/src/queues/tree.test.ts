import { GpuQueue } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { asTree } from "./tree.ts";

test("each queue comes once, after its parent, even in a cycle or under a parent that is missing", () => {
  const parents = { child: "top", loop: "pool", lost: "absent", pool: "loop", top: undefined };
  const queues = Object.entries(parents).map(([name, parent]) => {
    const metadata = { name, uid: name, resourceVersion: "1", creationTimestamp: "2026-01-01T00:00:00Z" };
    return GpuQueue.schema.parse({ apiVersion: "v1", kind: "GpuQueue", metadata, spec: { parent } });
  });
  const figures = {
    guaranteed: 0,
    limit: undefined,
    used: 0,
    borrowed: 0,
    fairShare: undefined,
    admitted: 0,
    waiting: 0,
    waitingGpus: 0,
  };
  const reports = Object.keys(parents).map((name) => ({ name, ...figures, waiters: [] }));
  expect(asTree(reports, queues).map(({ name, depth }) => `${depth} ${name}`)).toEqual([
    "0 lost",
    "0 top",
    "1 child",
    "0 loop",
    "1 pool",
  ]);
});
