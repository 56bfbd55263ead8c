// Installs dependencies if the lock file has changed, then builds. It runs before anything is installed,
// so it is plain JavaScript on Node's own modules.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function npm(step, ...args) {
  console.error(`${step}...`);
  const env = { ...process.env, TURBO_TELEMETRY_DISABLED: "1", TURBO_NO_UPDATE_NOTIFIER: "1" };
  const { status, error, stdout, stderr } = spawnSync("npm", args, { env, encoding: "utf8" });
  if (status === 0) return;
  console.error(error?.message ?? stdout + stderr);
  process.exit(status ?? 1);
}

const stamp = "node_modules/.remuda-lock";
const lock = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");
// As `prepare`, this runs at the end of an install that npm has just made.
if (["ci", "install"].includes(process.env.npm_command) && existsSync("node_modules/turbo")) writeFileSync(stamp, lock);
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== lock) {
  npm("Installing dependencies", "ci", "--include=dev", "--ignore-scripts");
  writeFileSync(stamp, lock);
}
npm("Building", "run", "build");
