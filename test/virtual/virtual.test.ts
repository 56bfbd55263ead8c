import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sumBy } from "@remuda/core/resources";
import { projectFile } from "@remuda/sandbox";
import { afterAll, expect, test } from "vitest";
import { buildEdited, editsOf } from "../faults/mutant.ts";
import { FAULT_NAMES } from "./faults.ts";
import { PLANTED, type Planted } from "./planted.ts";
import type { RunResult } from "./run.ts";

const STEPS = 1_000_000;
const PATIENCE_MS = 1_200_000;

const folder = mkdtempSync(join(tmpdir(), "remuda-virtual-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** In a process of its own, since a run replaces the timers. It ends at the first run that breaks a promise. */
async function simulate(flags: string[], off: Planted["off"] = []) {
  // A planted fault is found before the optimising compiler has paid for itself.
  const options = off.length > 0 ? ["--no-opt"] : [];
  const program = await buildEdited(projectFile("test/virtual/main.ts"), editsOf({ off }), join(folder, "main.mjs"));
  const ended = await promisify(execFile)(process.execPath, [...options, program, ...flags]).catch(
    (error: { stdout?: string }) => {
      if (!error.stdout?.includes('"violation"')) throw error;
      return { stdout: error.stdout };
    },
  );
  const lines = ended.stdout.trim().split("\n");
  return lines.map((line): RunResult => JSON.parse(line));
}

test("a million steps under faults keep the four promises, and a seed replays exactly", {
  timeout: PATIENCE_MS,
}, async () => {
  const runs = await simulate(["--steps", `${STEPS}`]);
  expect(runs.filter(({ violation }) => violation)).toEqual([]);
  expect(sumBy(runs, ({ steps }) => steps)).toBeGreaterThanOrEqual(STEPS);

  const exercised = [...FAULT_NAMES, "gangs preempted", "gangs shrunk", "guarantees owed", "deletions by hand"];
  const rare = exercised.filter((what) => sumBy(runs, ({ counts }) => counts[what] ?? 0) < 5);
  expect(rare).toEqual([]);

  expect(new Set(runs.map(({ digest }) => digest)).size).toBe(runs.length);
  const withTwoLeaders = runs.findLast(({ counts }) => counts["two leaders"])!;
  expect(await simulate(["--seed", `${withTwoLeaders.seed}`])).toEqual([withTwoLeaders]);
});

test.for(PLANTED)("it is found out if $fault", { timeout: PATIENCE_MS }, async ({ off, needs, check, violation }) => {
  const runs = await simulate(["--steps", `${STEPS}`, ...(needs ? ["--only", needs] : [])], off);
  expect(runs.at(-1)?.violation).toMatchObject({ check, message: expect.stringMatching(violation) });
});
