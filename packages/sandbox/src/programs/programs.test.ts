import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "./programs.ts";

test("a program in REMUDA_PROGRAMS is taken as it is, and a folder that does not exist is refused", async () => {
  const folder = mkdtempSync(join(tmpdir(), "remuda-programs-"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  writeFileSync(join(folder, "etcd"), "");
  vi.stubEnv("REMUDA_PROGRAMS", folder);
  expect(await findProgram("etcd")).toBe(join(folder, "etcd"));
  vi.stubEnv("REMUDA_PROGRAMS", join(folder, "typo"));
  await expect(findProgram("etcd")).rejects.toThrow(/^REMUDA_PROGRAMS: there is no folder .*typo/);
});
