import { join } from "node:path";
import { messageOf } from "@remuda/core/resources";
import { cached, cacheFolder, type Fetching } from "./cache.ts";
import { fromRelease } from "./release.ts";
import { onPath, run } from "./shell.ts";

const PLATFORM = process.arch === "arm64" ? "linux-aarch64" : "linux-64";
const MICROMAMBA = `https://github.com/mamba-org/micromamba-releases/releases/download/2.3.2-0/micromamba-${PLATFORM}`;

/** The prefix of an environment with these conda-forge packages. The real node shows it to every container, at the same path. */
export function condaEnvironment(name: string, packages: readonly string[], fetching: Fetching = {}): Promise<string> {
  return cached(name, packages, fetching, async (prefix) => {
    const conda = await findMicromamba(fetching);
    fetching.progress?.(`Fetching ${packages.map((spec) => spec.split("=")[0]).join(", ")} from conda-forge`);
    const env = { MAMBA_ROOT_PREFIX: join(cacheFolder(), "mamba"), ...process.env };
    const channel = ["--override-channels", "--channel", "conda-forge"];
    const command = [conda, "create", "--yes", "--quiet", "--prefix", prefix, ...channel, ...packages];
    await run(command, { env, signal: fetching.signal });
  });
}

/** Like apt-get, it is the machine's own if the machine has it. */
async function findMicromamba(fetching: Fetching): Promise<string> {
  const release = { program: "micromamba", url: MICROMAMBA, checksum: `${MICROMAMBA}.sha256` };
  return (
    onPath("micromamba") ??
    fromRelease(release, fetching).catch((error: unknown) => {
      throw new Error(`install micromamba, which could not be fetched: ${messageOf(error)}`);
    })
  );
}
