import { readFileSync } from "node:fs";
import { projectFile } from "@remuda/sandbox";
import { build } from "esbuild";
import { bundling } from "../../scripts/bundling.js";
import type { Rule } from "./rules.ts";

/** The files that differ with the rule switched off. */
export function editsOf({ off }: Pick<Rule, "off">) {
  const edited = new Map<string, string>();
  for (const { file, text, becomes } of off) {
    const parts = (edited.get(projectFile(file)) ?? readFileSync(projectFile(file), "utf8")).split(text);
    if (parts.length !== 2) throw new Error(`${file} holds "${text}" ${parts.length - 1} times`);
    edited.set(projectFile(file), parts.join(becomes));
  }
  return edited;
}

/** Builds the rule's service without it. The product has no such switch. */
export function buildWithout(rule: Rule, outfile: string) {
  return buildEdited(projectFile("services", rule.service, "src/main.ts"), editsOf(rule), outfile);
}

/** Bundles a program, with `edited` in place of those files' contents. */
export async function buildEdited(entryPoint: string, edited: ReadonlyMap<string, string>, outfile: string) {
  await build({
    ...bundling,
    entryPoints: [entryPoint],
    outfile,
    plugins: [
      {
        name: "switch off",
        setup: (bundler) =>
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
            edited.has(path) ? { contents: edited.get(path), loader: "ts" } : undefined,
          ),
      },
    ],
  });
  return outfile;
}
