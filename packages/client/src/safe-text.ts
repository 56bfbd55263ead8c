import { stripVTControlCharacters } from "node:util";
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
