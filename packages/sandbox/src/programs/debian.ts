import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cached, type Fetching } from "./cache.ts";
import { onPath, run } from "./shell.ts";

/**
 * A folder with these packages unpacked in it; nothing is installed or started. The machine's Debian or Ubuntu release
 * pins their versions, as it offers only one of each.
 */
export function debianPackages(name: string, packages: readonly string[], fetching: Fetching = {}): Promise<string> {
  return cached(name, packages, fetching, async (folder) => {
    if (!onPath("apt-get")) throw new Error("there is no apt-get to fetch it with");
    fetching.progress?.(`Fetching ${packages.join(", ")} from Debian`);
    mkdirSync(folder);
    const options = { cwd: folder, signal: fetching.signal };
    await run([...apt(await packageLists(fetching)), "download", ...packages], options);
    for (const file of readdirSync(folder)) {
      await run(["dpkg", "--extract", file, "."], options);
      rmSync(join(folder, file));
    }
  });
}

function apt(lists: string): string[] {
  return ["apt-get", "-o", `Dir::State::Lists=${lists}`, "-o", `Dir::Cache=${lists}`];
}

/** The machine's own lists may be absent or old, and are not ours to change. */
function packageLists(fetching: Fetching): Promise<string> {
  const today = new Date().toISOString().slice(0, 10);
  return cached("apt-lists", today, fetching, async (folder) => {
    mkdirSync(join(folder, "partial"), { recursive: true });
    // One unreachable source fails the update, though the others may hold all that is needed.
    await run([...apt(folder), "update"], { signal: fetching.signal }).catch((error: unknown) => {
      if (!readdirSync(folder).some((file) => file.includes("_Packages"))) throw error;
    });
  });
}
