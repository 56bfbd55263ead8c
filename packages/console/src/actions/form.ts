import { checkName, expandSweep, freshName, type RunRequest, randomSuffix, readSettings, stemOf } from "@remuda/client";
import { split } from "shlex";
import { z } from "zod";
import { failureOf, inField, invalidFields } from "../failure.ts";
import { namespaceName } from "../views/view.ts";

const SETTINGS = ["image", "nodes", "gpus", "gpuModel", "cpu", "memory", "priority", "timeLimit", "retries"] as const;

/** What `remuda run --no-folder` takes, as it was typed. `env` and `sweep` have one entry to a line. */
export const form = z.partialRecord(z.enum([...SETTINGS, "name", "command", "ray", "env", "sweep"]), z.string());
export type Form = z.infer<typeof form>;

const linesOf = (text = ""): string[] =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** It throws with every field that is wrong, and not only the first. */
export async function readForm(namespace: string, given: Form): Promise<RunRequest> {
  const errors: Record<string, string> = {};
  const field = <T>(name: string, read: () => T): Promise<T | undefined> =>
    inField(name, read).catch((error: unknown) => void Object.assign(errors, failureOf(error).fields));
  const setting = (name: string, value: unknown): RunRequest["settings"] =>
    readSettings({ [name]: value }, () => "--setting");

  const command = (await field("command", () => wordsOf(given.command ?? ""))) ?? [];
  const sweep = await field("sweep", () =>
    linesOf(given.sweep).length > 0 ? expandSweep(linesOf(given.sweep)) : undefined,
  );
  const name = given.name?.trim() || freshName(stemOf(command));
  const settings = await Promise.all([
    ...[...SETTINGS, "ray" as const].map((key) => field(key, () => setting(key, given[key]?.trim() || undefined))),
    field("env", () => readSettings({ env: variablesOf(given.env) }, () => "the variable")),
  ]);
  await field("name", () => checkName(name, sweep ? `-${sweep.length - 1}`.length : 0));
  const [issue] = namespaceName.safeParse(namespace).error?.issues ?? [];
  if (issue) errors.namespace = issue.message;
  if (given.gpuModel?.trim() && !given.gpus?.trim()) errors.gpuModel = "needs a number of GPUs";
  if (Object.keys(errors).length > 0) throw invalidFields(errors);

  const folder = { files: [], archive: Buffer.alloc(0) };
  return { namespace, name, id: randomSuffix(), command, settings: Object.assign({}, ...settings), sweep, folder };
}

function wordsOf(command: string): string[] {
  const words = split(command);
  if (words.length === 0) throw new Error("is missing; write one such as python train.py");
  const operator = words.find((word) => /^(&&|\|\|?|;|[12]?>>?|<)$/.test(word));
  if (operator) throw new Error(`has ${operator}, which needs a shell; write sh -c '...'`);
  return words;
}

function variablesOf(text: string | undefined): Record<string, string> {
  return Object.fromEntries(
    linesOf(text).map((line) => {
      const cut = line.indexOf("=");
      if (cut < 0) throw new Error(`"${line}" has no value; write ${line}=VALUE`);
      return [line.slice(0, cut), line.slice(cut + 1)];
    }),
  );
}
