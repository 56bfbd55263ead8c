import { clip } from "@remuda/core/resources";
import { DateTime } from "luxon";

const LONGEST = 64;
const FURTHEST_OFFSET_MINUTES = 14 * 60;
/** ISO 8601 also has `2026-111` for the 111th day of a year, which is more likely a slip of the finger. */
const CALENDAR_DATE = /^\d{4}-\d\d(-\d\d)?($|[T ])/i;

/** An IANA name such as `Europe/Paris`, `UTC`, an offset such as `UTC+2`, or `local`. */
export function readZone(text: string): string {
  const now = text.length <= LONGEST ? DateTime.now().setZone(text) : undefined;
  const isRealOffset = now && Math.abs(now.offset) <= FURTHEST_OFFSET_MINUTES && now.offset % 15 === 0;
  if (now?.zoneName && isRealOffset) return now.zoneName;
  throw new Error(`"${clip(text)}" is not a time zone; write one such as Europe/Paris, UTC or local`);
}

/** An ISO date or time in epoch milliseconds. A date is its first moment in the zone. A time may bring its own offset. */
export function readTime(text: string, zone: string): number {
  const isDate = text.length <= LONGEST && CALENDAR_DATE.test(text);
  const time = isDate ? DateTime.fromISO(text.replace(" ", "T"), { zone, setZone: true }) : undefined;
  // A zone's local mean time, before it had a standard one, may be further out than any offset that is written.
  if (time?.isValid && (time.zone.type !== "fixed" || Math.abs(time.offset) <= FURTHEST_OFFSET_MINUTES))
    return time.toMillis();
  throw new Error(`"${clip(text)}" is not a date; write one such as 2026-11-01 or 2026-11-01T09:30`);
}
