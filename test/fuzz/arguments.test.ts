import { parseDuration } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { expandSweep } from "../../packages/client/src/submit/sweep.ts";
import { readPrice } from "../../packages/client/src/usage/prices.ts";
import { readTime, readZone } from "../../packages/client/src/usage/times.ts";
import { fuzz, unlessRefused } from "./fuzz.ts";

test("a sweep has up to 1,000 jobs, each with a value for every parameter", () =>
  fuzz(["lr=1e-3,3e-4 seed=1..5", "fold=08..10 path=../a,-1..0"], async (text) => {
    const parameters = text.split(" ");
    const jobs = await unlessRefused(/^--sweep: /, () => expandSweep(parameters));
    if (!jobs) return false;
    expect(jobs.length > 0 && jobs.length <= 1000).toBe(true);
    const given = new Set(
      jobs.map((job) =>
        Object.entries(job)
          .flatMap(([name, value]) => (value ? name : []))
          .join(),
      ),
    );
    expect([...given]).toEqual([parameters.map((each) => each.split("=")[0]).join()]);
    return true;
  }));

test("a sweep is refused past 64 parameters or 131,072 characters", () => {
  const parameters = (length: number) => Array.from({ length }, (_, i) => `p${i}=1`);
  expect(expandSweep(parameters(64))).toHaveLength(1);
  expect(() => expandSweep(parameters(65))).toThrow("--sweep: a sweep has at most 64 parameters");
  expect(expandSweep([`${"a=1".padEnd(131_071, ".")}x`])).toHaveLength(1);
  expect(() => expandSweep(["a=1".padEnd(131_070, "x"), "b=1"])).toThrow("at most 131072 characters");
  expect(() => expandSweep([`a=${"1..1000,".repeat(16_000)}1`])).toThrow("more than the 1000 jobs");
});

test("a date is read as the day that it spells, or refused", () =>
  fuzz(
    ["2026-11-01", "2026-11", "2026-11-01T09:30", "2026-02-28 23:59:59.5", "2026-11-01T09:30:00+02:00"],
    async (text) => {
      const time = await unlessRefused(/is not a date/, () => readTime(text, "UTC"));
      if (time === undefined) return false;
      const [year = 0, month = 0, day = 1] = text.split(/[T ]/i)[0]!.split("-").map(Number);
      const midnight = new Date(0).setUTCFullYear(year, month - 1, day);
      // No zone is further than 14 hours from UTC.
      expect(Math.abs((time - midnight) / 3_600_000 - 12)).toBeLessThanOrEqual(12 + 14);
      return true;
    },
  ));

test("a time zone is one that exists, or refused", () =>
  fuzz(["Europe/Paris", "UTC", "UTC+2", "utc-3:30", "local"], async (text) => {
    const zone = await unlessRefused(/is not a time zone/, () => readZone(text));
    if (zone === undefined) return false;
    expect(Math.abs(readTime("2026-11-01", zone) - Date.parse("2026-11-01"))).toBeLessThanOrEqual(14 * 3_600_000);
    return true;
  }));

test("an offset that is no quarter of an hour is refused as a zone, and not later as a date", () => {
  expect(readZone("UTC+5:45")).toBe("UTC+5:45");
  expect(() => readZone("UTC+5:05")).toThrow("is not a time zone");
});

test("a duration is the sum of its parts, or refused", () =>
  fuzz(["90", "1h30m", "1.5d", "250ms"], (text) => {
    const seconds = parseDuration(text);
    if (seconds === undefined) return false;
    const units: Record<string, number> = { "": 1, ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
    const parts = text.trim().split(/(?<=[a-z])(?=\d)/);
    const sum = parts.reduce((total, part) => total + Number.parseFloat(part) * units[part.replace(/^[\d.]+/, "")]!, 0);
    expect(seconds).toBe(sum);
    return true;
  }));

test("a price is a finite number, or refused", () =>
  fuzz(["H100=4.20", "default=1"], async (text) => {
    const [, price] = (await unlessRefused(/must be MODEL=PRICE/, () => readPrice(text))) ?? [];
    if (price !== undefined) expect(Number.isFinite(price) && price >= 0).toBe(true);
    return price !== undefined;
  }));

test("a date or a duration is refused past 64 characters", () => {
  expect(parseDuration("1s".repeat(32))).toBe(32);
  expect(parseDuration(`${"1s".repeat(31)}10s`)).toBeUndefined();
  expect(readTime("2026-11-01T00:00:00.0".padEnd(40, "0"), "UTC")).toBe(Date.parse("2026-11-01"));
  expect(() => readTime("2026-11-01T00:00:00.0".padEnd(65, "0"), "UTC")).toThrow("is not a date");
});
