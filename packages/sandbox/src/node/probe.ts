import { accessSync, constants, readFileSync } from "node:fs";
import { messageOf } from "@remuda/core/resources";
import { onPath, run } from "../programs/shell.ts";
import { CGROUP_ROOT, hierarchies, isUnified } from "./cgroups.ts";

/** The flags of `unshare` that give a node its own namespaces, all but that of cgroups. */
export const NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--mount-proc", "--kill-child"];

/** Why this machine cannot run a real node, or undefined if it can. */
export async function whyNoRealNode(): Promise<string | undefined> {
  if (process.platform !== "linux") return "a kubelet needs Linux";
  if (process.getuid?.() !== 0) return "a kubelet needs root";
  const missing = ["unshare", "nsenter", "mount", "bash", "ldd", "tar"].filter((program) => !onPath(program));
  if (missing.length > 0) return `${missing.join(", ")} not found on PATH`;
  try {
    await run(["unshare", ...NAMESPACES, "--cgroup", "mount", "-t", "tmpfs", "tmpfs", "/run"]);
    for (const mount of isUnified() ? [CGROUP_ROOT] : hierarchies().map((each) => each.mount))
      accessSync(mount, constants.W_OK);
  } catch (error) {
    return `this machine does not allow namespaces and cgroups (${messageOf(error)})`;
  }
  return readFileSync("/proc/filesystems", "utf8").includes("overlay")
    ? undefined
    : "the kernel has no overlay file system";
}
