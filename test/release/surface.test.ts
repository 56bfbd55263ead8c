import { join } from "node:path";
import { projectFile, run } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { compareExports } from "./exports.ts";
import { checkOut, describeEachRelease } from "./releases.ts";
import { addedConstraints, leaves, SURFACES, WITHDRAWN } from "./surface.ts";

/** What a program finds at run time when it imports each entry point by name. */
async function runtimeExports(root: string) {
  const program = `
    const { name, exports } = JSON.parse(require("fs").readFileSync("package.json", "utf8"));
    for (const entry of Object.keys(exports).map((path) => name + path.slice(1)))
      import(entry).then((all) => Object.entries(all).forEach(([key, value]) =>
        console.log(entry, key, ["string", "number"].includes(typeof value) ? value : typeof value)));`;
  return (await run([process.execPath, "-e", program], { cwd: join(root, "packages/core") })).trim().split("\n");
}

describeEachRelease("a program written against release", (commit) => {
  let release: string;
  beforeAll(async () => {
    release = await checkOut(commit);
  }, 600_000);

  test.for(Object.entries({ ...SURFACES, export: runtimeExports }))("finds every %s as it was", async ([, factsOf]) => {
    const [before, after] = [await factsOf(release), await factsOf(projectFile())];
    const kept = new Set(after);
    expect(before.length).toBeGreaterThan(40);
    expect(before.filter((fact) => !kept.has(fact) && !WITHDRAWN.has(fact))).toEqual([]);
    expect(addedConstraints(before, after)).toEqual([]);
  });

  test("compiles against the types of @remuda/core", async () => {
    const { checked, broken } = await compareExports(release, projectFile());
    expect(checked).toBeGreaterThan(400);
    expect(broken).toEqual([]);
  });
});

test("a new constraint counts as a break on an old field, and not on a new one", () => {
  const size = { type: "string" };
  const strict = { ...size, maxLength: 3, enum: ["s"] };
  const before = leaves({ properties: { size, mode: { enum: ["a"] } } }, "");
  const after = leaves(
    { required: ["size"], properties: { size: strict, mode: { enum: ["a", "b"] }, fresh: strict } },
    "",
  );
  expect(addedConstraints(before, after)).toEqual([
    '.required[] = "size"',
    ".properties.size.maxLength = 3",
    '.properties.size.enum[] = "s"',
  ]);
});
