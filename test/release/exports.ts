import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { projectFile, run } from "@remuda/sandbox";

const EXPORTED = /^export (?:declare )?(const|function|class|interface|type) (\w+)(<[^\n]*?>(?= [={]| extends))?/gm;

/** Copies core's declarations without private members, which would make two equal classes incompatible. */
function copyDeclarations(root: string, folder: string) {
  const dist = join(root, "packages/core/dist");
  for (const file of readdirSync(dist, { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".d.ts"),
  )) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), readFileSync(join(dist, file), "utf8").replace(/^ +private .*\n/gm, ""));
  }
}

/** What an index file exports, with `<any>` for each type parameter. */
function exportsOf(index: string): { sort: string; name: string; parameters: string }[] {
  const lines = readFileSync(index, "utf8").matchAll(/^export (\*|\{.*\}) from "(.*)\.ts";/gm);
  return [...lines].flatMap(([, list, file]) =>
    [...readFileSync(join(dirname(index), `${file}.d.ts`), "utf8").matchAll(EXPORTED)]
      .filter(([, , name]) => list === "*" || list!.match(/\w+/g)!.includes(name!))
      .map(([, sort, name, declared]) => {
        const count = declared?.slice(1, -1).replace(/<.*?>/g, "").split(",").length ?? 0;
        return { sort: sort!, name: name!, parameters: count ? `<${Array(count).fill("any").join()}>` : "" };
      }),
  );
}

/** Statements that compile only while an export of `before` can be replaced by that of `after`. */
function checksOf(area: string, { sort, name, parameters }: ReturnType<typeof exportsOf>[number]) {
  const [before, after] = [`before_${area}.${name}`, `after_${area}.${name}`];
  const value = `${after} satisfies typeof ${before};`;
  const type = `some<${after}${parameters}>() satisfies ${before}${parameters};`;
  const keys = `some<keyof ${before}${parameters}>() satisfies keyof ${after}${parameters};`;
  return sort === "const" || sort === "function" ? [value] : sort === "class" ? [value, keys] : [type, keys];
}

/** Has the compiler compare each export of an earlier `@remuda/core` with ours. Gives those that broke, and the count. */
export async function compareExports(earlier: string, later: string) {
  // The declarations import zod and others, which are found from here.
  const cache = projectFile("node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "exports-"));
  copyDeclarations(earlier, join(folder, "before"));
  copyDeclarations(later, join(folder, "after"));
  cpSync(join(earlier, "packages/core/package.json"), join(folder, "package.json"));

  const areas = Object.keys(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).exports).map((a) =>
    a.slice(2),
  );
  const lines = areas.flatMap((area) => [
    ...["before", "after"].map((side) => `import * as ${side}_${area} from "./${side}/${area}/index.js";`),
    ...exportsOf(join(folder, "before", area, "index.d.ts")).flatMap((each) => checksOf(area, each)),
  ]);
  writeFileSync(join(folder, "check.ts"), [...lines, "declare function some<T>(): T;"].join("\n"));
  // Parameters are compared in both directions, so that a type which gains a member is no break.
  const compilerOptions = { noEmit: true, strictFunctionTypes: false };
  const config = { extends: projectFile("tsconfig.base.json"), compilerOptions, files: ["check.ts"] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));

  const output = await run(["sh", "-c", '"$0" -p . || true', projectFile("node_modules/.bin/tsc")], { cwd: folder });
  rmSync(folder, { recursive: true });
  const errors = output.split(/\n(?=\S)/).filter(Boolean);
  const lineOf = (error: string) => lines[Number(/^check\.ts\((\d+)/.exec(error)?.[1]) - 1];
  return { checked: lines.length, broken: errors.map((error) => `${lineOf(error)}\n${error.slice(0, 1500)}`) };
}
