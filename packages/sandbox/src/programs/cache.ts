import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { hashJson } from "@remuda/core/resources";
import { waitFor } from "../wait.ts";

export interface Fetching {
  signal?: AbortSignal | undefined;
  progress?: (step: string) => void;
}

export function cacheFolder(): string {
  return process.env.REMUDA_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "remuda");
}

/** A folder of the cache for this name and recipe. `fill` runs once, however many processes ask, and again if it was cut short. */
export async function cached(
  name: string,
  recipe: unknown,
  { signal }: Fetching,
  fill: (folder: string) => Promise<void>,
): Promise<string> {
  const folder = join(cacheFolder(), `${name}-${hashJson(recipe, 8)}`);
  const done = join(folder, ".complete");
  if (existsSync(done)) return folder;

  // An abstract socket is a lock that the kernel releases when its holder dies.
  const lock = createServer();
  const take = (): Promise<unknown> => once(lock.listen(`\0remuda-${hashJson(folder)}`), "listening");
  await waitFor(`another process to finish fetching ${name}`, take, { timeoutMs: 1_800_000, everyMs: 250, signal });
  try {
    if (existsSync(done)) return folder;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(dirname(folder), { recursive: true });
    await fill(folder);
    writeFileSync(done, "");
    return folder;
  } finally {
    lock.close();
  }
}
