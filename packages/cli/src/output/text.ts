import { stripVTControlCharacters, styleText } from "node:util";
import { escapeUnicode } from "@remuda/core/resources";

/** Control characters, and those that reorder text or break lines. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

export function escapeUnsafe(text: string, spare = ""): string {
  return text.replace(UNSAFE, (odd) => (spare.includes(odd) ? odd : escapeUnicode(odd, /./s)));
}

/** The sequences that colour text. A status message quotes them from a program's last lines. */
const COLOUR_CODES = new RegExp(`${String.fromCharCode(27)}\\[[\\d;:]*[mK]`, "g");

/** Someone else's text as one line that a terminal can only show. */
export function plain(text: string): string {
  return escapeUnsafe(
    text
      .replace(COLOUR_CODES, "")
      .replace(/[\t\r\n]\s*/g, " ")
      .trim(),
  );
}

/** One line of a program's output, without colours or cursor movements. Of a progress bar, its last state. */
export function programOutput(line: string): string {
  const drawn = stripVTControlCharacters(line.replace(COLOUR_CODES, "")).split("\r").findLast(Boolean) ?? "";
  return escapeUnsafe(drawn.replace(/[\b]/g, ""), "\t");
}

export type Colour = "green" | "yellow" | "red" | "cyan" | "dim" | "bold";

export function paint(colour: Colour | undefined, text: string): string {
  const wanted = process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return colour && wanted ? styleText(colour, text) : text;
}

const COLOURS: [Colour, string[]][] = [
  ["green", ["succeeded", "healthy", "ok"]],
  ["cyan", ["running", "admitted"]],
  [
    "yellow",
    ["queued", "pending", "suspended", "restarted", "preempted", "evicting", "gap", "warning", "cordoned", "unknown"],
  ],
  ["red", ["failed", "unhealthy", "offline"]],
];

/** The colour of a phase, a state or a type of event. */
export function colourOf(name: string): Colour | undefined {
  return COLOURS.find(([, names]) => names.includes(name.toLowerCase()))?.[0];
}

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** In the largest unit of which there are at least two. */
export function ago(time: string, now = Date.now()): string {
  const seconds = Math.max((now - Date.parse(time)) / 1000, 0);
  const [unit, size] = UNITS.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** Without the noise of floating point. */
export function rounded(amount: number, digits = 3): number {
  return Number(amount.toFixed(digits));
}

export function bar(share: number, width: number): string {
  const filled = share <= 0 ? 0 : Math.min(Math.max(Math.round(share * width), 1), share < 1 ? width - 1 : width);
  return "█".repeat(filled) + "░".repeat(width - filled);
}
