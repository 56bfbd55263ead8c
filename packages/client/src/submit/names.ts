import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { nameSuffix } from "@remuda/core/resources";

/** A label on all else that one `run` made, and an annotation on each job that uses them. */
export const RUN = "remuda.dev/run";

const LONGEST_STEM = 24;

export function randomSuffix(): string {
  return nameSuffix(randomUUID());
}

/** A new name that starts like `stem`. */
export function freshName(stem: string): string {
  const words = stem
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^[^a-z]+/, "");
  return `${words.slice(0, LONGEST_STEM).replace(/-$/, "") || "job"}-${randomSuffix()}`;
}

/** The script or module that a command runs, or else its program: `train` for `python src/train.py`. */
export function stemOf(command: readonly string[]): string {
  const script = command.find((word, i) => /^[\w./-]+\.(py|sh)$/.test(word) || command[i - 1] === "-m");
  return basename(script ?? command[0] ?? "").replace(/\.(py|sh)$/, "");
}

/** Refuses a name that the names of the job's pods and Services have no room for, with `spare` characters added. */
export function checkName(name: string, spare: number): void {
  const longest = 47 - spare;
  if (/^[a-z]([-a-z0-9]*[a-z0-9])?$/.test(name) && name.length <= longest) return;
  throw new Error(
    `--name: "${name}" must start with a letter, and hold at most ${longest} lower-case letters, digits and hyphens`,
  );
}
