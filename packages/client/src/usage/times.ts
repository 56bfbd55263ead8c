import { DateTime } from "luxon";

/** An IANA name such as `Europe/Paris`, `UTC`, an offset such as `UTC+2`, or `local`. */
export function readZone(text: string): string {
  const { zoneName } = DateTime.now().setZone(text);
  if (!zoneName) throw new Error(`"${text}" is not a time zone; write one such as Europe/Paris, UTC or local`);
  return zoneName;
}

/** An ISO date or time in epoch milliseconds. A date is its first moment in the zone. A time may bring its own offset. */
export function readTime(text: string, zone: string): number {
  const time = DateTime.fromISO(text.replace(" ", "T"), { zone });
  if (/^\d{4}-\d\d/.test(text) && time.isValid) return time.toMillis();
  throw new Error(`"${text}" is not a date; write one such as 2026-11-01 or 2026-11-01T09:30`);
}
