import { messageOf, parseDuration } from "@remuda/core/resources";
import { InvalidArgumentError, Option } from "commander";
import type { Session } from "../session.ts";

/** Gives the session of the command that is being run, once the global options have been read. */
export type Connect = () => Session;

export const WORKLOAD = "the workload or sweep, as NAME or KIND/NAME";

export function output(...others: string[]): Option {
  return new Option("-o, --output <format>", "how to print").choices(["table", "json", "yaml", ...others]);
}

export function duration(text: string): number {
  const seconds = parseDuration(text);
  if (seconds === undefined) throw new InvalidArgumentError("Write a duration such as 90s, 12h or 7d.");
  return seconds;
}

export function since(): Option {
  return new Option("--since <duration>", "only this far back, such as 12h or 7d").argParser(duration);
}

export function wholeFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Write a whole number from ${least}.`);
  };
}

/** For a flag that may be given several times. */
export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** Runs `read`, and puts the flag's name before what it throws. */
export function inFlag<T>(flag: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new Error(`${flag}: ${messageOf(cause)}`, { cause });
  }
}

/** The end of a command's help. Each example is a command line and what it does. */
export function examples(...all: [line: string, does: string][]): string {
  return `\nExamples:\n${all.map(([line, does]) => `  # ${does}\n  ${line}`).join("\n\n")}`;
}
