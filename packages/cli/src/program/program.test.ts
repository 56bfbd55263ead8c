import type { Command } from "commander";
import { expect, test } from "vitest";
import { complete } from "../commands/complete.ts";
import { createProgram } from "./program.ts";

const program = createProgram();

function helpOf(command: Command) {
  let text = "";
  command.configureOutput({ writeOut: (part) => void (text += part) }).outputHelp();
  return text;
}

test.for(program.commands.filter((each) => each.name() !== "__complete").map((each) => [each.name(), each] as const))(
  "the help of %s has examples, of flags that it has",
  ([name, command]) => {
    const lines =
      helpOf(command)
        .split("\nExamples:\n")[1]
        ?.match(new RegExp(`remuda ${name}\\b.*?(?= -- | && |$)`, "gm")) ?? [];
    expect(lines).not.toEqual([]);
    const flags = [...command.options, ...program.options].flatMap(({ short, long }) => [short, long]);
    expect(flags).toEqual(expect.arrayContaining(lines.flatMap((line) => line.match(/(?<= )--?[a-z][-a-z]*/gi) ?? [])));
  },
);

test.for<[string[], string[]]>([
  [["-n", "run", "su"], ["suspend"]],
  [["usage", "-o", "c"], ["csv"]],
  [["list", "rayj"], ["rayjob"]],
  [
    ["completion", ""],
    ["bash", "fish", "zsh"],
  ],
  [["run", "--", "python", "--"], []],
  [["_"], []],
])("%j completes to %j", async ([words, found]) => expect(await complete(program, words)).toEqual(found));
