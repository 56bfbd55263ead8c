import { expect, test } from "vitest";
import { fairShareOf } from "./fair-share.ts";
import type { GpuQueue } from "./queue.ts";

const queue = (name: string, spec: object, used = 1) => ({ metadata: { name }, spec, status: { used } }) as GpuQueue;

test("a fair share is the guarantee and a weighted part of what busy siblings leave, within the limit", () => {
  const queues = [
    queue("research", { guaranteed: 10, weight: 2 }),
    queue("serving", { limit: 15 }),
    queue("asleep", { guaranteed: 30 }, 0),
    queue("vision", { parent: "research", guaranteed: 4 }),
    queue("speech", { parent: "research" }),
  ];
  expect(queues.map((each) => fairShareOf(each, queues, 100))).toEqual([70, 15, 45, 37, 33]);
});
