import { onPath, run } from "@remuda/sandbox";
import { chromium } from "playwright-core";

/** Why there is no browser to test with, if there is none. As root on Debian, it installs one. */
export async function whyNoChromium() {
  if (onPath("chromium")) return undefined;
  if (process.getuid?.() !== 0 || !onPath("apt-get"))
    return "chromium is not on PATH, and only root can install it with apt";
  // Two test files may get here at once.
  const script =
    "command -v chromium || (apt-get update && apt-get install -y --no-install-recommends chromium fonts-liberation)";
  await run(["flock", "/run/lock/remuda-chromium", "sh", "-c", script], {
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
  });
  return onPath("chromium") ? undefined : "apt has no chromium for this distribution";
}

export function launchChromium() {
  return chromium.launch({ executablePath: onPath("chromium"), args: ["--disable-gpu", "--disable-quic"] });
}
