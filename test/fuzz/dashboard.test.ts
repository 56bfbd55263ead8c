import "@remuda/core/service";
import { expect, test } from "vitest";
import { Dashboard } from "../../services/ray/src/dashboard/dashboard.ts";
import { fuzz, unlessRefused } from "./fuzz.ts";

const IDLE_JOBS = '[{"status":"SUCCEEDED","end_time":1700000000000},{"status":"FAILED","end_time":null}]';
const ACTORS = '{"data":{"result":{"result":[{"class_name":"_StatsActor"},{"class_name":"Trainer"}]}}}';

const answering = (text: string, toActors = text) =>
  new Dashboard(async ({ path }) => ({ code: 200, text: path.includes("actors") ? toActors : text }));

const REPLIES: { of: string; sample: string; read: (text: string) => Promise<unknown> }[] = [
  {
    of: "the version",
    sample: '{"version":"4","session_name":"session_2026-11-01_1"}',
    read: (text) => answering(text).session(),
  },
  {
    of: "a job",
    sample:
      '{"status":"FAILED","message":"Job failed:\\nTraceback","start_time":1700000000000,"end_time":1700000001000}',
    read: (text) => answering(text).job("id"),
  },
  { of: "the jobs", sample: IDLE_JOBS, read: (text) => answering(text, ACTORS).activity() },
  { of: "the actors", sample: ACTORS, read: (text) => answering(IDLE_JOBS, text).activity() },
  {
    of: "Serve's applications",
    sample:
      '{"applications":{"app":{"status":"RUNNING","message":"","deployments":{"model":{"status":"HEALTHY","message":"fine"}}}}}',
    read: (text) => answering(text).applications(),
  },
];

test.for(REPLIES)("what is kept of $of is what the API server would store", ({ sample, read }) =>
  fuzz([sample], async (text) => {
    const kept = await unlessRefused(/^the answer /, () => read(text));
    // Go's JSON replaces half of a surrogate pair, so such a status would never compare as written.
    expect(JSON.stringify(kept ?? null)).not.toMatch(/(?<!\\)(\\\\)*\\ud[89a-f]/);
    JSON.stringify(kept, (key, value: unknown) => {
      if (/_time|Ended/.test(key) && typeof value === "number")
        expect(new Date(value).toISOString()).toMatch(/^\d{4}-/);
      return value;
    });
    return kept !== undefined;
  }),
);

test("an answer is refused unread past a million JSON values, and commas within text are none", async () => {
  const job = (message: string, zeros: number) =>
    answering(`{"status":"FAILED","message":"${message}","x":[${"0,".repeat(zeros)}0]}`).job("id");
  expect(await job('\\",'.repeat(1_000_000), 999_996)).toMatchObject({ status: "FAILED" });
  await expect(job("", 999_997)).rejects.toThrow("the answer has more than 1000000 JSON values");
});

test("a long list or map of wrong entries is refused", async () => {
  const entries = Array.from({ length: 200_000 }, (_, i) => `"${i}x":0`).join();
  await expect(answering(`[${"{},".repeat(400_000)}{}]`).activity()).rejects.toThrow("not what Ray's API describes");
  await expect(answering(`{"applications":{${entries}}}`).applications()).rejects.toThrow(
    "not what Ray's API describes",
  );
});
