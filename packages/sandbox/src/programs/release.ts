import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached, type Fetching } from "./cache.ts";

/** A program as its makers publish it. */
export interface Release {
  program: string;
  url: string;
  /** The address of a file that starts with the download's SHA-256. */
  checksum: string;
}

export async function fromRelease(release: Release, fetching: Fetching): Promise<string> {
  const { program, url, checksum } = release;
  const download = async (address: string): Promise<Buffer> => {
    const response = await fetch(address, { signal: fetching.signal ?? null });
    if (!response.ok) throw new Error(`${address}: HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  };

  const home = await cached(program, release, fetching, async (folder) => {
    fetching.progress?.(`Fetching ${program} from its makers`);
    const [body, sum] = await Promise.all([download(url), download(checksum)]);
    const [published] = sum.toString().trim().split(/\s/);
    const actual = createHash("sha256").update(body).digest("hex");
    if (actual !== published) throw new Error(`${url} has checksum ${actual}, and its makers publish ${published}`);

    mkdirSync(folder);
    writeFileSync(join(folder, program), body, { mode: 0o755 });
  });
  return join(home, program);
}
