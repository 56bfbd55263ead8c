import type { NamespacedPeriod } from "@remuda/core/events";
import { sumBy } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { priceOf, readPricesFile } from "./prices.ts";
import { addUp, type UsageKey } from "./report.ts";
import { readTime, readZone } from "./times.ts";

const period = (from: string, until: string, more: Partial<NamespacedPeriod> = {}): NamespacedPeriod => {
  return { holder: "h", namespace: "n", kind: "TrainJob", name: "t", gpus: 1, from, until, ...more };
};
const always = { from: 0, until: Date.parse("2030-01-01") };

test("November in New York has its 25-hour day, and none of October's hours", () => {
  const zone = readZone("America/New_York");
  const query = { from: readTime("2026-11-01", zone), until: readTime("2026-12-01", zone), zone, by: ["day" as const] };
  expect(addUp([period("2026-10-31T00:00:00Z", "2026-11-02T11:00:00Z", { gpus: 2 })], query)).toEqual([
    { day: "2026-11-01", gpuHours: 50 },
    { day: "2026-11-02", gpuHours: 12 },
  ]);
});

test("however the hours are divided, in any zone, the parts add up", () => {
  const hour = fc.double({ min: 0, max: 24 * 400, noNaN: true });
  const zones = fc.constantFrom("UTC", "Asia/Kathmandu", "America/Santiago", "America/Havana", "Australia/Lord_Howe");
  const keys = fc.subarray<UsageKey>(["day", "month", "user", "label:a"]);
  const at = (hours: number) => new Date(Date.parse("2026-01-01") + Math.round(hours * 3600) * 1000).toISOString();
  const property = fc.property(hour, hour, hour, zones, keys, (a, b, cut, zone, by) => {
    const periods = [period(at(Math.min(a, b)), at(Math.max(a, b)))];
    const halves = [
      { ...always, until: Date.parse(at(cut)) },
      { ...always, from: Date.parse(at(cut)) },
    ];
    const rows = halves.flatMap((half) => addUp(periods, { ...half, zone, by }));
    expect(sumBy(rows, ({ gpuHours }) => gpuHours)).toBeCloseTo(
      Math.abs(Date.parse(at(a)) - Date.parse(at(b))) / 3_600_000,
      6,
    );
    if (by.includes("day")) expect(Math.max(0, ...rows.map(({ gpuHours }) => gpuHours))).toBeLessThanOrEqual(25);
  });
  fc.assert(property, { seed: 3, numRuns: 40 });
});

test("each model's hours have its price, and those with none are kept apart", () => {
  const [from, until] = ["2026-11-01T00:00:00Z", "2026-11-01T02:00:00Z"];
  const periods = ["NVIDIA-H100-80GB-HBM3", "NVIDIA A10", "NVIDIA-A100"].map((model) =>
    period(from, until, { model, user: "ada", labels: { centre: "7" } }),
  );
  const prices = readPricesFile("prices.yaml", "\uFEFFH100: 4.50\r\nA10: 1\r\n");
  expect(addUp(periods, { ...always, zone: "UTC", by: ["user", "label:centre", "label:constructor"], prices })).toEqual(
    [{ user: "ada", "label:centre": "7", gpuHours: 6, cost: 11, unpricedGpuHours: 2 }],
  );
});

test("the price with most of a model's words wins", () => {
  const prices = new Map(Object.entries({ "a100 80gb": 3, A100: 2, default: 1 }));
  expect(
    ["NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-SXM4-40GB", "T4", undefined].map((model) => priceOf(prices, model)),
  ).toEqual([3, 2, 1, 1]);
});

test("a date, zone or price that could mean two things is refused", () => {
  for (const text of ["01/11/2026", "2026-02-30", "09:30", "11"])
    expect(() => readTime(text, "UTC")).toThrow("is not a date");
  expect(() => readZone("Paris")).toThrow("is not a time zone");
  expect(() => readPricesFile("p.yaml", "A10: 1\nH100: 4,50")).toThrow(/^p.yaml:2: H100: must be a number/);
  expect(() => readPricesFile("p.yaml", "- H100: 4")).toThrow(/^p.yaml:1: must be a map of models to prices/);
  expect(() => readPricesFile("p.yaml", "# to come\n")).toThrow("p.yaml: holds no price");
});
