const SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
const PART = /(\d{1,12}(?:\.\d{1,9})?)(ms|[smhd])/g;
const LONGEST = 64;

/** Reads `90s`, `12h`, `7d`, `1h30m` or plain seconds, and gives seconds. Undefined if the text is none of these. */
export function parseDuration(text: string): number | undefined {
  const trimmed = text.trim();
  if (trimmed.length > LONGEST) return undefined;
  if (/^\d{1,12}$/.test(trimmed)) return Number(trimmed);
  if (trimmed === "" || trimmed.replace(PART, "") !== "") return undefined;
  let seconds = 0;
  for (const [, amount, unit = ""] of trimmed.matchAll(PART)) seconds += Number(amount) * (SECONDS[unit] ?? 0);
  return seconds;
}
