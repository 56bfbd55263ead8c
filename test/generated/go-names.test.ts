import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { projectFile, run } from "@remuda/sandbox";
import { expect, onTestFinished, test } from "vitest";

const KINDS = ["RayCluster", "RayJob", "RayService", "GpuDevice"];

/** The entries of the last two columns of the table from Go's names to ours. */
function documentedNames() {
  const page = readFileSync(projectFile("docs/writing-controllers.md"), "utf8");
  const rows = page.split("## Coming from Go")[1]!.match(/^\|.*`.*\|$/gm)!;
  const inCode = (cell: string) => [...cell.matchAll(/`(.*?)`/g)].map((match) => match[1]!);
  return rows.flatMap((row) => {
    const [ours, from] = row.split("|").slice(-3, -1).map(inCode);
    return ours!.map((name) => ({ name, from: from![0]! }));
  });
}

/** Gives the compiler's errors for a program that imports each name, and reads each member for every kind. */
async function compile(names: { name: string; from: string }[]) {
  const lines = names.flatMap(({ name, from }, i) => {
    const [, exported, generic, member] = /^(\w+)(<T>)?(?:\.(\w+))?$/.exec(name)!;
    const types = generic ? KINDS.map((kind) => `n${i}<${kind}>`) : member ? [`n${i}`] : [];
    const used = types.map((type) => (member ? `${type}["${member}"]` : type));
    return [`import { ${exported} as n${i} } from "${from}";`, `export type Use${i} = [${used.join()}];`];
  });
  mkdirSync(projectFile("node_modules/.cache"), { recursive: true });
  const folder = mkdtempSync(projectFile("node_modules/.cache/names-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(
    join(folder, "check.mts"),
    [`import { ${KINDS.join()} } from "@remuda/core/resources";`, ...lines].join("\n"),
  );
  const compilerOptions = { noEmit: true, verbatimModuleSyntax: false, noUnusedLocals: false };
  const config = { extends: projectFile("tsconfig.json"), compilerOptions, files: ["check.mts"], include: [] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  const output = await run(["sh", "-c", '"$0" -p . || true', projectFile("node_modules/.bin/tsc")], { cwd: folder });
  return output.split("\n").filter((line) => line.includes("error"));
}

test("every name in the table for Go programmers is exported where it says", async () => {
  const names = documentedNames();
  expect(names.length).toBeGreaterThan(30);
  const wrong = [
    { name: "noSuchExport", from: "@remuda/gc" },
    { name: "Controller<T>.noSuchMember", from: "@remuda/core/controller" },
  ];
  const errors = await compile([...names, ...wrong]);
  expect(errors.filter((error) => !error.includes("noSuch"))).toEqual([]);
  expect(errors).toHaveLength(1 + KINDS.length);
});
