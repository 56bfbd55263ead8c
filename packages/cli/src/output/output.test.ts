import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { toJson, toYaml } from "./print.ts";
import { csv, table } from "./table.ts";
import { ago, bar, plain, programOutput } from "./text.ts";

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

test.for([
  ["\u001b[1;31mred\u001b[0m and \u001b[38:5:196mmore\u001b[m", "red and more"],
  ["\u001b]0;title\u0007\u001b[2J\u001b[?25lhidden", "hidden"],
  [" 10%\r 50%\r100%\r", "100%"],
  ["  indented\tand tabbed", "  indented\tand tabbed"],
])("a program's line %j is shown as %j", ([line, shown]) => expect(programOutput(line!)).toBe(shown));

test("no line of a program acts on the terminal, and a message loses its colours", () => {
  fc.assert(
    fc.property(hostile, (text) => !ACTIVE.test(programOutput(text))),
    { seed: 2, numRuns: 500 },
  );
  expect(plain("\u001b[31mValueError\u001b[0m: no")).toBe("ValueError: no");
});

test("a CSV title keeps a label's key as it is, and as one cell", () => {
  expect(csv([], [{ title: "label:Cost,=A1", cell: () => "" }])).toBe('"label:Cost,=A1"');
});
