import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { projectFile, run } from "@remuda/sandbox";
import { expect, onTestFinished, test } from "vitest";

test("@remuda/core packs with its types, and its events load where the Kubernetes client is absent", async () => {
  const folder = mkdtempSync(join(tmpdir(), "remuda-core-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const installed = join(folder, "node_modules/@remuda/core");
  mkdirSync(installed, { recursive: true });
  const pack = ["npm", "pack", "--ignore-scripts", "--silent", "--pack-destination", folder];
  const archive = (await run(pack, { cwd: projectFile("packages/core") })).trim();
  await run(["tar", "-xzf", join(folder, archive), "--strip-components=1"], { cwd: installed });
  for (const name of ["nats", "zod"])
    symlinkSync(projectFile("node_modules", name), join(folder, "node_modules", name));

  const load = (area: string) => {
    writeFileSync(join(folder, "main.mjs"), `console.log(Object.keys(await import("@remuda/core/${area}")).join(" "))`);
    return run([process.execPath, "main.mjs"], { cwd: folder });
  };
  expect(await load("events")).toContain("subscribe");
  await expect(load("kube")).rejects.toThrow(/@kubernetes\/client-node/);
  expect(existsSync(join(installed, "dist/events/index.d.ts"))).toBe(true);
});
