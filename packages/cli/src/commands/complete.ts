import { label, listAllowed } from "@remuda/client";
import { sweepOf, workloadKinds } from "@remuda/core/resources";
import type { Command, Option } from "commander";
import { type GlobalOptions, Session } from "../session.ts";

/** A shell that waits longer than this for a key press seems to hang. */
const PATIENCE_MS = 2000;

/** What the last of `words` may become. The words are those after `remuda`, and the last may be empty. */
export async function complete(program: Command, words: readonly string[]): Promise<string[]> {
  const current = words.at(-1) ?? "";
  const global: Record<string, string> = {};
  let command = program;
  let awaited: Option | undefined;
  let operands = 0;
  const options = (): Option[] => [...new Set([...command.options, ...program.options])];

  for (const word of words.slice(0, -1)) {
    if (word === "--") return [];
    const named =
      command === program
        ? program.commands.find((each) => [each.name(), ...each.aliases()].includes(word))
        : undefined;
    if (awaited) [global[awaited.attributeName()], awaited] = [word, undefined];
    else if (word.startsWith("-"))
      awaited = options().find(({ short, long, required }) => required && [short, long].includes(word));
    else if (named) command = named;
    else operands++;
  }

  async function candidates(): Promise<readonly string[]> {
    if (awaited) return awaited.argChoices ?? [];
    if (current.startsWith("-")) return [...options().flatMap(({ long }) => long ?? []), "--help"];
    if (command === program)
      return program
        .createHelp()
        .visibleCommands(program)
        .map((each) => each.name());
    const last = command.registeredArguments.at(-1);
    const argument = command.registeredArguments[operands] ?? (last?.variadic ? last : undefined);
    if (argument?.name() === "workload") return workloadNames(global, current.includes("/")).catch(() => []);
    return argument?.name().startsWith("kind")
      ? workloadKinds.map(({ kind }) => kind.toLowerCase())
      : (argument?.argChoices ?? []);
  }
  return [...new Set(await candidates())].filter((each) => each.startsWith(current)).sort();
}

async function workloadNames(options: GlobalOptions, withKind: boolean): Promise<string[]> {
  const { kube, oneNamespace: namespace } = new Session(options);
  const { objects } = await listAllowed(kube, workloadKinds, {
    namespace,
    metadataOnly: true,
    cached: true,
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const named = (kind: string, name: string | undefined): string[] =>
    name ? [withKind ? label(kind, name) : name] : [];
  return objects.flatMap((each) => [...named(each.kind, each.metadata.name), ...named("sweep", sweepOf(each))]);
}
