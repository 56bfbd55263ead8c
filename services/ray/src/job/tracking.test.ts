import { expect, test } from "vitest";
import { Dashboard } from "../dashboard/dashboard.ts";
import type { Answer } from "../dashboard/route.ts";
import { type Tracked, track } from "./tracking.ts";

const ABSENT = { code: 404, text: "Job id does not exist" };
const RUNNING = { code: 200, text: '{"status": "RUNNING"}' };
const TAKEN = { code: 200, text: "{}" };
const session = (name: string) => ({ code: 200, text: JSON.stringify({ session_name: name }) });

/** Looks until a scripted dashboard has given all its answers. */
async function outcome(answers: Answer[], tracked: Partial<Tracked> = {}) {
  let posts = 0;
  const dashboard = new Dashboard(async ({ method }) => {
    if (method === "POST") posts++;
    return answers.shift() ?? { code: 500, text: "the script has ended" };
  });
  const submission = { entrypoint: "true", submission_id: "id" };
  const look = track(dashboard, { id: "id", session: "first", seen: false, submission, ...tracked });
  const reports: string[] = [];
  while (answers.length > 0)
    reports.push(
      await look().then(
        ({ is }) => is,
        () => "error",
      ),
    );
  return [reports.join(), posts];
}

test.for<[string, Answer[], Partial<Tracked>, string, number]>([
  ["is submitted to its session", [ABSENT, session("first"), TAKEN, RUNNING], {}, "known", 1],
  ["is not submitted to another", [ABSENT, session("second")], {}, "lost", 0],
  ["is not submitted before a session is recorded", [ABSENT, session("first")], { session: undefined }, "session", 0],
  [
    "is found after its answer was lost",
    [ABSENT, session("first"), { code: 502, text: "" }, { code: 502, text: "" }, RUNNING],
    {},
    "error,known",
    1,
  ],
  [
    "may already exist",
    [ABSENT, session("first"), { code: 500, text: "in any words" }, RUNNING, RUNNING],
    {},
    "known",
    1,
  ],
  [
    "is not sent again once rejected",
    [ABSENT, session("first"), { code: 400, text: "no" }, ABSENT, ABSENT, session("first")],
    {},
    "rejected,rejected",
    1,
  ],
  ["outlasts a stray 404", [RUNNING, ABSENT, RUNNING], {}, "known,known,known", 0],
  ["is lost when Ray keeps denying it", [RUNNING, ABSENT, ABSENT, ABSENT], {}, "known,known,known,lost", 0],
  [
    "is not judged by nonsense",
    [
      { code: 200, text: "<html>" },
      { code: 200, text: '{"status": "DONE"}' },
    ],
    {},
    "error,error",
    0,
  ],
])("a job %s", async ([, answers, tracked, reports, posts]) => {
  expect(await outcome([...answers], tracked)).toEqual([reports, posts]);
});
