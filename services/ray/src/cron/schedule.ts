import { InvalidSpec, messageOf, parseDuration, type RayCronJobSpec, refuseIf } from "@remuda/core/resources";
import { Cron } from "croner";

/** The first tick after a time, both in epoch milliseconds. Infinity if there is none. */
export type Schedule = (after: number) => number;

const MINUTE_MS = 60_000;

/** `start` is what an `@every` schedule counts from. */
export function readSchedule({ schedule, timeZone }: RayCronJobSpec, start: number): Schedule {
  refuseIf(schedule.includes("TZ"), "spec.schedule", "cannot name a time zone; use spec.timeZone");
  refuseIf(!isTimeZone(timeZone), "spec.timeZone", `"${timeZone}" is not a time zone such as Europe/Paris`);
  const [, duration] = /^\s*@every\s(.*)$/.exec(schedule) ?? [];
  if (duration === undefined) return cronSchedule(schedule.trim(), timeZone, start);

  const everyMs = (parseDuration(duration) ?? 0) * 1000;
  // A RayJob's name holds the minute of its tick.
  refuseIf(everyMs < MINUTE_MS, "spec.schedule", `"${duration}" is not a duration of 1m or more`);
  return (after) => start + (Math.floor((after - start) / everyMs) + 1) * everyMs;
}

function cronSchedule(pattern: string, timezone: string | undefined, start: number): Schedule {
  const refusal = (why: string): InvalidSpec =>
    new InvalidSpec("spec.schedule", `"${pattern}" is not a schedule such as "30 2 * * 1-5": ${why}`);
  // The library would take text with a colon for a single date.
  if (pattern.includes(":")) throw refusal("it holds a colon");
  let next: Schedule;
  try {
    const cron = new Cron(pattern, { timezone, mode: "5-part", sloppyRanges: true });
    next = (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
    if (next(start) < Infinity) return next;
  } catch (error) {
    throw refusal(messageOf(error).replace(/^CronPattern: /, ""));
  }
  throw refusal("no day matches it");
}

function isTimeZone(timeZone: string | undefined): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

/** The last tick after `since` and no later than `now`. It looks back in doubling steps, as years may have passed. */
export function latestTick(next: Schedule, since: number, now: number): number | undefined {
  if (next(since) > now) return undefined;
  let back = MINUTE_MS;
  while (next(Math.max(now - back, since)) > now) back *= 2;
  let tick = next(Math.max(now - back, since));
  while (next(tick) <= now) tick = next(tick);
  return tick;
}
