import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached, type Fetching } from "./cache.ts";
import { run } from "./shell.ts";

/** A program as its makers publish it. */
export interface Release {
  program: string;
  /** The program itself, or a `.tar.gz` that holds it in one folder. */
  url: string;
  /** A file with the SHA-256 of the download, alone or beside its name. */
  checksums: string;
}

export async function fromRelease(release: Release, fetching: Fetching): Promise<string> {
  const { program, url, checksums } = release;
  const download = async (address: string): Promise<Buffer> => {
    const response = await fetch(address, { signal: fetching.signal ?? null });
    if (!response.ok) throw new Error(`${address}: HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  };

  const home = await cached(program, release, fetching, async (folder) => {
    fetching.progress?.(`Fetching ${program} from its makers`);
    const [body, sums] = await Promise.all([download(url), download(checksums)]);
    const file = url.slice(url.lastIndexOf("/") + 1);
    const lines = sums
      .toString()
      .trim()
      .split("\n")
      .map((line) => line.trim().split(/\s+\*?/));
    const [published] = lines.find(([, name = file]) => name === file) ?? [];
    const actual = createHash("sha256").update(body).digest("hex");
    if (actual !== published)
      throw new Error(`${url} has checksum ${actual}, and its makers publish ${published ?? "none"}`);

    mkdirSync(folder);
    const packed = file.endsWith(".tar.gz");
    writeFileSync(join(folder, packed ? file : program), body, { mode: 0o755 });
    if (packed) await run(["tar", "-xzf", file, "--strip-components=1"], { cwd: folder });
  });
  return join(home, program);
}
