import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { gathered } from "./batches.ts";

async function* burst(count: number, failure?: Error) {
  for (let i = 0; i < count; i++) yield await setImmediate([i]);
  if (failure) throw failure;
}

test("a burst is given whole and in order, in far fewer batches", async () => {
  const batches: number[][] = [];
  for await (const batch of gathered(burst(200), 100)) batches.push(batch);
  expect(batches.flat()).toEqual(Array.from({ length: 200 }, (_, i) => i));
  expect(batches[0]).toEqual([0]);
  expect(batches.length).toBeLessThan(20);
});

test("what came before a failure is given first", async () => {
  const seen: number[] = [];
  const read = async () => {
    for await (const batch of gathered(burst(20, new Error("broke")), 100)) seen.push(...batch);
  };
  await expect(read()).rejects.toThrow("broke");
  expect(seen).toHaveLength(20);
});
