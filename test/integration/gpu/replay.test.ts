import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { figuresOf, gpuTimeOf } from "../../bench/replay/figures.ts";
import { replay } from "../../bench/replay/replay.ts";
import { readQueues, readTrace } from "../../bench/replay/trace.ts";

const HOUR = 3_600_000;
const job = (team: string, submitHours: number, hours: number, gpus: number) => {
  return { team, submitMs: submitHours * HOUR, durationMs: hours * HOUR, gpus };
};

function saved(text: string) {
  const file = join(mkdtempSync(join(tmpdir(), "remuda-replay-")), "file");
  writeFileSync(file, text);
  return file;
}

test.for([1, 2])("two teams with a backlog of unlike jobs end within a twentieth of a ratio of %i", (weight) => {
  const large = Array.from({ length: 60 }, (_, i) => job("large", 0, 2 + (i % 3), 8));
  const small = Array.from({ length: 220 }, (_, i) => job("small", 0, 2 + (i % 4), 1 + (i % 2)));
  const jobs = replay(
    [...small, ...large],
    2,
    new Map([
      ["large", { weight }],
      ["small", {}],
    ]),
  );
  const ofTeam = (name: string) => jobs.filter(({ team }) => team === name);
  const backlogEnds = Math.min(
    ...["large", "small"].map((name) => Math.max(...ofTeam(name).map(({ runs }) => runs[0]!.from))),
  );
  const ratio = gpuTimeOf(ofTeam("large"), backlogEnds) / gpuTimeOf(ofTeam("small"), backlogEnds);
  expect(Math.abs(ratio / weight - 1)).toBeLessThan(0.05);
});

test("a preempted job goes back to its last checkpoint, and takes two minutes to start again", () => {
  const queues = readQueues(saved("---\n---\n{kind: GpuQueue, metadata: {name: owner}, spec: {guaranteed: 8}}"));
  const jobs = replay([job("borrower", 0, 2, 8), job("owner", 0.75, 1, 8)], 1, queues.set("borrower", {}));
  const lost = 900 + 120;
  expect(figuresOf(jobs, 1)).toMatchObject({
    preemptions: 1,
    meanWaitSeconds: (3600 + lost) / 2,
    lostGpuPercent: Number(((100 * lost) / (3 * 3600 + lost)).toFixed(2)),
  });
});

test("a job that is larger than the cluster is counted, and holds up no other", () => {
  const jobs = replay([job("a", 0, 1, 16), job("a", 0, 1, 8)], 1, new Map([["a", {}]]));
  expect(figuresOf(jobs, 1)).toMatchObject({ neverFinished: 1, meanWaitSeconds: 0 });
});

test("a trace as a spreadsheet saves it reads like a clean one, and a bad cell is named", () => {
  const header = "job,team,submit_seconds,duration_seconds,gpus";
  const clean = readTrace(saved(`${header}\nj1,a,0,60,1\nj2,b,5,60,8\n`));
  expect(readTrace(saved(`\uFEFF${header}\r\n"j,2",b, 5 ,60,8\r\n\r\nj1,"a",0,60.0,1\r\n,,,,\r\n`))).toEqual(clean);
  expect(() => readTrace(saved(`${header}\nj1,a,0,1h,1`))).toThrow("line 2, duration_seconds: must be a number");
});
