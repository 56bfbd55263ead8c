import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cached, cacheFolder, type Fetching } from "./cache.ts";
import { onPath, run } from "./shell.ts";

/**
 * A folder with these Debian packages unpacked in it; nothing is installed or started. A package may be pinned as
 * `name=1.2.3*`. Where the machine's release lacks that version, its own is taken.
 */
export function debianPackages(name: string, packages: readonly string[], fetching: Fetching = {}): Promise<string> {
  const names = packages.map((spec) => spec.split("=")[0] ?? spec);
  return cached(name, packages, fetching, async (folder) => {
    if (!onPath("apt-get") || !onPath("dpkg"))
      throw new Error(`install ${names.join(", ")}; there is no apt-get to fetch them with`);
    fetching.progress?.(`Fetching ${names.join(", ")} from Debian`);
    mkdirSync(folder);
    const options = { cwd: folder, signal: fetching.signal };
    const download = async (apt: string[]): Promise<string> =>
      run([...apt, "download", ...packages], options).catch(() => run([...apt, "download", ...names], options));
    await download(["apt-get"]).catch(async () => download(await withFreshLists(fetching)));
    for (const file of readdirSync(folder)) {
      await run(["dpkg", "--extract", file, "."], options);
      rmSync(join(folder, file));
    }
  });
}

/** The machine's own package lists may be absent or old, and are not ours to change. */
async function withFreshLists(fetching: Fetching): Promise<string[]> {
  const apt = (lists: string): string[] => [
    "apt-get",
    "-o",
    `Dir::State::Lists=${lists}`,
    "-o",
    `Dir::Cache=${cacheFolder()}/apt`,
  ];
  const today = new Date().toISOString().slice(0, 10);
  const lists = await cached("apt-lists", today, fetching, async (folder) => {
    mkdirSync(join(folder, "partial"), { recursive: true });
    mkdirSync(join(cacheFolder(), "apt"), { recursive: true });
    // One unreachable source fails the update, though the others may hold all that is needed.
    await run([...apt(folder), "update"], { signal: fetching.signal }).catch((error: unknown) => {
      if (!readdirSync(folder).some((file) => file.includes("_Packages"))) throw error;
    });
  });
  return apt(lists);
}
