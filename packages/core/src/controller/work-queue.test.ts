import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WORKERS, WorkQueue } from "./work-queue.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function queueOf(work: (key: string) => unknown = () => undefined, workers = 2) {
  const reconciles: string[] = [];
  const errors: unknown[] = [];
  const queue = new WorkQueue({
    workers,
    work: async (key) => {
      reconciles.push(key);
      await work(key);
    },
    onError: (_, error) => errors.push(error),
  });
  return { queue, reconciles, errors };
}
const takes = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

test("a burst is one reconcile, and all that wakes a key during its reconcile is one more, after the other keys", async () => {
  const { queue, reconciles } = queueOf(() => takes(100), 1);
  for (const key of ["a", "a", "b", "c"]) queue.add(key);
  await vi.advanceTimersByTimeAsync(50);
  for (const key of ["a", "a"]) queue.add(key);
  await vi.advanceTimersByTimeAsync(1000);
  expect(reconciles).toEqual(["a", "b", "c", "a"]);
  expect(queue.idle).toBe(true);
});

test("one key never has two workers", async () => {
  const { queue, reconciles } = queueOf(() => takes(5000));
  queue.add("a");
  await vi.advanceTimersByTimeAsync(10);
  queue.add("a");
  await vi.advanceTimersByTimeAsync(4000);
  expect(reconciles).toEqual(["a"]);
});

test("32 keys that hang hold up the others for a second at most", async () => {
  const { queue, reconciles } = queueOf((key) => key !== "quick" && takes(60_000), WORKERS);
  for (let key = 0; key < 32; key++) queue.add(`hung-${key}`);
  queue.add("quick");
  await vi.advanceTimersByTimeAsync(1100);
  expect(reconciles).toContain("quick");
});

test("reconciles that are all slow, and keep ending, do not call up more workers", async () => {
  let [working, most] = [0, 0];
  const { queue } = queueOf(async (key) => {
    most = Math.max(most, ++working);
    await takes(Number(key) < 8 ? 200 * (Number(key) + 1) : 1600);
    working--;
  }, 8);
  for (let key = 0; key < 40; key++) queue.add(String(key));
  await vi.advanceTimersByTimeAsync(20_000);
  expect([most, queue.idle]).toEqual([8, true]);
});

test("a failing key is tried ever less often, up to a limit", async () => {
  const times: number[] = [];
  const { queue, errors } = queueOf(() => Promise.reject(new Error(String(times.push(Date.now())))));
  queue.add("a");
  await vi.advanceTimersByTimeAsync(60_000);
  const waits = times.slice(1).map((time, i) => time - times[i]!);
  expect(waits[0]).toBeLessThan(60);
  expect(waits.at(-1)).toBeGreaterThanOrEqual(6000);
  expect(Math.max(...waits)).toBeLessThan(8010);
  expect(errors).toHaveLength(times.length);
});

test("of several waits the earliest counts, and a wait of years does not overflow", async () => {
  const { queue, reconciles } = queueOf();
  for (const ms of [5000, 100, 3000]) queue.addAfter("soon", ms);
  queue.addAfter("never", 1e12);
  await vi.advanceTimersByTimeAsync(150);
  expect(reconciles).toEqual(["soon"]);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(reconciles).toEqual(["soon"]);
});
