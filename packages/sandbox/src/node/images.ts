import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, createReadStream, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { onPath, run } from "../programs/shell.ts";

/** An image that is built locally: busybox, this machine's bash and C library, and whatever `fill` adds. */
export interface Image {
  names: readonly string[];
  /** Folders that come before `/bin` on PATH, such as the `bin` of a conda environment. */
  path?: readonly string[];
  env?: Record<string, string>;
  entrypoint?: readonly string[];
  user?: string;
  workingDir?: string;
  fill?: (root: string) => void | Promise<void>;
}

/** Parts of the C library that conda-forge's programs expect of the system. */
const SYSTEM_LIBRARIES = ["libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1", "libresolv.so.2"];

/** Ray's probes call `wget -T`, on which Debian's busybox crashes. */
const WGET = `#!/bin/bash
seconds=900
args=()
while (($#)); do
  case $1 in
    -T) seconds=$2; shift ;;
    --tries) shift ;;
    *) args+=("$1") ;;
  esac
  shift
done
exec busybox timeout "$seconds" busybox wget "\${args[@]}"
`;

/** Copies a program of this machine into an image, with the libraries that it loads, and gives their paths. */
export async function addProgram(root: string, program: string, destination: string): Promise<string[]> {
  const libraries = (await run(["ldd", program]).catch(() => "")).match(/\/\S+(?= \(0x)/g) ?? [];
  copyInto(root, program, destination);
  for (const library of libraries) copyInto(root, library, library);
  return libraries;
}

function copyInto(root: string, source: string, destination: string): void {
  mkdirSync(dirname(join(root, destination)), { recursive: true });
  copyFileSync(source, join(root, destination));
}

/** Writes the image as an archive that `ctr images import` and `docker load` read, and gives its path. */
export async function packImage(folder: string, busybox: string, image: Image): Promise<string> {
  const root = join(folder, "root");
  await addBase(root, busybox);
  await image.fill?.(root);
  await run(["tar", "-cf", "layer.tar", "--numeric-owner", "--owner=0", "--group=0", "-C", root, "."], { cwd: folder });
  const digest = createHash("sha256");
  await pipeline(createReadStream(join(folder, "layer.tar")), digest);

  const env = { PATH: [...(image.path ?? []), "/usr/local/bin", "/usr/bin", "/bin"].join(":"), ...image.env };
  const config = {
    architecture: process.arch === "arm64" ? "arm64" : "amd64",
    os: "linux",
    config: {
      Env: Object.entries(env).map((pair) => pair.join("=")),
      Entrypoint: image.entrypoint,
      User: image.user,
      WorkingDir: image.workingDir,
    },
    rootfs: { type: "layers", diff_ids: [`sha256:${digest.digest("hex")}`] },
  };
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  const manifest = [{ Config: "config.json", RepoTags: image.names, Layers: ["layer.tar"] }];
  writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifest));
  await run(["tar", "-cf", "image.tar", "manifest.json", "config.json", "layer.tar"], { cwd: folder });
  return join(folder, "image.tar");
}

async function addBase(root: string, busybox: string): Promise<void> {
  for (const path of ["tmp", "root", "etc", "usr/bin", "usr/local/bin"])
    mkdirSync(join(root, path), { recursive: true });
  chmodSync(join(root, "tmp"), 0o1777);
  copyInto(root, busybox, "/bin/busybox");
  const applets = (await run([busybox, "--list"])).trim().split("\n");
  for (const applet of applets.filter((name) => name !== "busybox" && name !== "sh"))
    symlinkSync("busybox", join(root, "bin", applet));
  symlinkSync("/bin/busybox", join(root, "usr/bin/env"));
  writeFileSync(join(root, "usr/bin/wget"), WGET, { mode: 0o755 });

  const libraries = await addProgram(root, onPath("bash") ?? "bash", "/bin/bash");
  const libc = libraries.find((library) => library.includes("/libc.so"));
  // Busybox's shell prefers its own applets to programs on PATH.
  symlinkSync("bash", join(root, "bin/sh"));
  for (const library of libc ? SYSTEM_LIBRARIES.map((name) => join(dirname(libc), name)) : [])
    copyInto(root, library, library);
  const users = "root:x:0:0::/root:/bin/bash\nuser:x:1000:1000::/tmp:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n";
  writeFileSync(join(root, "etc/passwd"), users);
  writeFileSync(join(root, "etc/group"), "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n");
}
