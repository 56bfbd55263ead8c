import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { projectFile, run } from "@remuda/sandbox";
import { expect, onTestFinished, test } from "vitest";
import { launch } from "../../support/command.ts";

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

test("the installed package serves the console, with all that its page names", async () => {
  const folder = mkdtempSync(join(tmpdir(), "remuda-package-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const pack = ["npm", "pack", "--ignore-scripts", "--json", "--pack-destination", folder];
  const [{ filename }] = JSON.parse(await run(pack, { cwd: projectFile() }));
  await run(["tar", "-xzf", filename], { cwd: folder });
  // Until somebody signs in, this server is not asked anything.
  const clusters = [{ name: "none", cluster: { server: "https://127.0.0.1:1" } }];
  const contexts = [{ name: "none", context: { cluster: "none", user: "none" } }];
  writeFileSync(join(folder, "config"), JSON.stringify({ clusters, contexts, "current-context": "none" }));
  const main = join(folder, "package/packages/cli/dist/main.js");
  const command = launch([process.execPath, main, "console", "--sign-in=token", "--kubeconfig=config"], {}, folder);
  const [link] = await command.prints(/http:\S+(?=\n)/);

  const page = await (await fetch(`${link}workloads`)).text();
  const named = [...page.matchAll(/(?:src|href)="(.*?)"/g)].map(([, path]) => path!);
  expect(named.map((path) => path.replace(/^\/assets\/.*\./, "")).sort()).toEqual(["css", "js", "svg"]);
  for (const path of named) expect((await fetch(new URL(path, link))).status, path).toBe(200);
  expect((await fetch(`${link}assets/absent.js`)).status).toBe(404);
});
