import { timestamp } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { rayCronJob, rayJob } from "../ray.fixture.ts";
import { planCronJob } from "./plan.ts";
import { readCronJob } from "./validate.ts";

/** It was made at midnight on Tuesday 1 January 2030. */
function plan(spec: Record<string, unknown>, now: string, last?: string, jobs: Record<string, string> = {}) {
  const cronJob = rayCronJob()
    .with(spec)
    .stored({ lastScheduleTime: last && `${last}:00Z` });
  const own = Object.entries(jobs).map(([name, jobDeploymentStatus]) => rayJob(name).stored({ jobDeploymentStatus }));
  const { start, remove, requeueAt } = planCronJob(cronJob, readCronJob(cronJob), own, new Date(`${now}:30Z`));
  const minute = (ms: number | undefined) => ms && timestamp(new Date(ms)).slice(0, 16);
  return { tick: minute(start?.tick), next: minute(requeueAt), remove: remove.map(({ metadata }) => metadata.name) };
}

test.for<[Record<string, unknown>, string, string | undefined, string]>([
  [{}, "2030-01-01T00:59", undefined, "2030-01-01T01:00"],
  [{}, "2030-01-01T01:00", "2030-01-01T01:00", "2030-01-01T02:00"],
  [{ schedule: "* * * * *" }, "2039-06-01T12:34", "2039-06-01T12:34", "2039-06-01T12:35"],
  [{ schedule: "5/20 * ? * *" }, "2030-01-01T00:30", "2030-01-01T00:25", "2030-01-01T00:45"],
  [{ schedule: "0 0 15 * fri" }, "2030-01-12T00:00", "2030-01-11T00:00", "2030-01-15T00:00"],
  [{ schedule: "@daily", timeZone: "Asia/Tokyo" }, "2030-01-01T16:00", "2030-01-01T15:00", "2030-01-02T15:00"],
  [{ schedule: "@every 1h30m" }, "2030-01-01T03:10", "2030-01-01T03:00", "2030-01-01T04:30"],
  [{ schedule: "30 2 * * *", timeZone: "Europe/Paris" }, "2030-10-27T01:45", "2030-10-27T00:30", "2030-10-28T01:30"],
])("with %j at %s, the tick of %s runs, and the next is at %s", ([spec, now, tick, next]) => {
  expect(plan(spec, now)).toMatchObject({ tick, next });
});

const [NOW, LAST, TICK] = ["2030-01-01T02:00", "2030-01-01T01:00", "2030-01-01T02:00"];
const RUNNING = { "cron-1": "Running" };
const ENDED = { "cron-8": "Failed", "cron-9": "Complete", "cron-10": "Complete", "cron-11": "Running" };

test.for([
  ["runs a tick once", plan({}, NOW, TICK), undefined, []],
  ["runs none while suspended", plan({ suspend: true }, NOW, LAST), undefined, []],
  ["lets jobs overlap", plan({}, NOW, LAST, RUNNING), TICK, []],
  ["waits under Forbid", plan({ concurrencyPolicy: "Forbid" }, NOW, LAST, RUNNING), undefined, []],
  [
    "but not for the tick's own job",
    plan({ concurrencyPolicy: "Forbid" }, NOW, LAST, { "cron-31557720": "Running" }),
    TICK,
    [],
  ],
  ["first deletes under Replace", plan({ concurrencyPolicy: "Replace" }, NOW, LAST, RUNNING), undefined, ["cron-1"]],
  ["keeps every job by default", plan({}, NOW, TICK, ENDED), undefined, []],
  [
    "keeps the newest of each outcome",
    plan({ successfulJobsHistoryLimit: 1, failedJobsHistoryLimit: 0 }, NOW, TICK, ENDED),
    undefined,
    ["cron-9", "cron-8"],
  ],
] as const)("a RayCronJob %s", ([, found, tick, remove]) => {
  expect(found).toMatchObject({ tick, remove });
});

const SCHEDULES = [
  "",
  "daily",
  "* * * *",
  "* * * * * *",
  "61 * * * *",
  "0 0 30 2 *",
  "@every 5s",
  "@reboot",
  "TZ=UTC 0 * * * *",
  "2031-01-01T00:00:00",
];

test.for<[string, ReturnType<typeof rayCronJob>]>([
  ...SCHEDULES.map((schedule): [string, ReturnType<typeof rayCronJob>] => [
    "spec.schedule",
    rayCronJob().with({ schedule }),
  ]),
  ["spec.timeZone", rayCronJob().with({ timeZone: "Mars/Olympus" })],
  ["metadata.name", rayCronJob("a".repeat(37))],
  ["spec.jobTemplate.entrypoint", rayCronJob().job(rayJob().runs(""))],
  ["spec.jobTemplate.jobId", rayCronJob().job(rayJob().on("shared").with({ jobId: "same" }))],
])("a problem in %s is refused by that name (%#)", ([field, builder]) => {
  expect(() => readCronJob(builder.stored())).toThrow(expect.objectContaining({ name: "InvalidSpec", field }));
});
