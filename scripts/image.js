// Lays out an image's files in a folder, from a checkout that has been built: node scripts/image.js FOLDER [SERVICE]
// Either way, the image runs FOLDER/main.mjs.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";

const [folder, service] = process.argv.slice(2);

if (service) {
  const bundle = `services/${service}/dist/main.js`;
  if (!existsSync(bundle))
    throw new Error(`SERVICE: there is no ${bundle}; it must be watcher, ray, training, gpu or gc`);
  cpSync(bundle, join(folder, "main.mjs"));
  cpSync("LICENSE", join(folder, "LICENSE"));
} else {
  // The one image holds what the npm package does, so that every command finds its files.
  const [{ files }] = JSON.parse(execFileSync("npm", ["pack", "--dry-run", "--ignore-scripts", "--json"]));
  for (const { path } of files) cpSync(path, join(folder, path));
  symlinkSync("packages/cli/dist/main.js", join(folder, "main.mjs"));
}
