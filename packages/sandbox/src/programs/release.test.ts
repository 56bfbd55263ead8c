import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { fromRelease } from "./release.ts";

const sha = (text: string) => createHash("sha256").update(text).digest("hex");

/** A stand-in for the makers' download site. */
async function fetchFrom(files: Record<string, string>) {
  const cache = mkdtempSync(join(tmpdir(), "remuda-cache-"));
  vi.stubEnv("REMUDA_CACHE", cache);
  const server = createServer((request, response) => response.end(files[request.url!])).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    vi.unstubAllEnvs();
    rmSync(cache, { recursive: true });
  });
  const site = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return fromRelease({ program: "tool", url: `${site}/tool-linux`, checksum: `${site}/SUMS` }, {});
}

test("a download is kept if its checksum is the one published", async () => {
  const file = await fetchFrom({
    "/tool-linux": "right",
    "/SUMS": `${sha("right")}  tool-linux\n`,
  });
  expect(readFileSync(file, "utf8")).toBe("right");
});

test("a download with another checksum is refused", async () => {
  await expect(fetchFrom({ "/tool-linux": "wrong", "/SUMS": sha("right") })).rejects.toThrow(/its makers publish/);
});
