import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { toJson, toYaml } from "./print.ts";
import { csv, table } from "./table.ts";
import { ago, bar } from "./text.ts";

const columns = [{ title: "Some text", cell: (text: string) => text }];
const ACTIVE = /(?!\n)[\p{Cc}\u202e]/u;
const hostile = fc.string({
  unit: fc.constantFrom("\u001b", "[2J", "\u009b", "\u0007", "\r", "\n", "\u202e", "\u007f", '"', "\\", "é", " ", "no"),
});

test("no format lets a user's text act on the terminal, and JSON and YAML still hold it exactly", () => {
  fc.assert(
    fc.property(hostile, (text) => {
      for (const printed of [table([text], columns), csv([text], columns), toJson({ text }, 2), toYaml({ text })]) {
        expect(printed).not.toMatch(ACTIVE);
      }
      expect(table([text], columns).split("\n")).toHaveLength(2);
      expect([JSON.parse(toJson({ text })), parse(`${toYaml({ text })}\n`)]).toEqual([{ text }, { text }]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.for([
  ["=1+1", "'=1+1"],
  [" @SUM(A1)", "' @SUM(A1)"],
  ["-2", "'-2"],
  ['+"a",b', `"'+""a"",b"`],
  ["team-a", "team-a"],
])("CSV writes %s as %s", ([text, field]) => expect(csv([text!], columns)).toBe(`some_text\n${field}`));

test("a bar is empty only for nothing, and full only for all", () => {
  expect([0, 0.01, 0.5, 0.99, 1, Infinity].map((share) => bar(share, 4))).toEqual([
    "░░░░",
    "█░░░",
    "██░░",
    "███░",
    "████",
    "████",
  ]);
});

test("an age is in the largest unit that it has two of", () => {
  expect([-5, 119, 120, 7200, 172_800].map((seconds) => ago("1970-01-01T00:00:00Z", seconds * 1000))).toEqual([
    "0s",
    "119s",
    "2m",
    "2h",
    "2d",
  ]);
});
