import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { messageOf } from "@remuda/core/resources";
import { onPath, run } from "../programs/shell.ts";
import { enableControllers, hierarchies, isUnified } from "./cgroups.ts";

/** The flags of `unshare` that give a node its own namespaces, all but that of cgroups. */
export const NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--mount-proc", "--kill-child"];

/** A distribution's kernel has these as modules, which are loaded only where something else runs containers. */
const MODULES = {
  overlay: (): boolean => readFileSync("/proc/filesystems", "utf8").includes("overlay"),
  br_netfilter: (): boolean => existsSync("/proc/sys/net/bridge/bridge-nf-call-iptables"),
};

/** Why this machine cannot run a real node, or undefined if it can. It switches on the kernel modules and cgroup controllers that one needs. */
export async function whyNoRealNode(): Promise<string | undefined> {
  if (process.platform !== "linux") return "a kubelet needs Linux";
  if (process.getuid?.() !== 0) return "a kubelet needs root";
  const missing = ["unshare", "nsenter", "mount", "bash", "ldd", "tar"].filter((program) => !onPath(program));
  if (missing.length > 0) return `${missing.join(", ")} not found on PATH`;
  try {
    await run(["unshare", ...NAMESPACES, "--cgroup", "mount", "-t", "tmpfs", "tmpfs", "/run"]);
    if (isUnified()) enableControllers();
    else for (const { mount } of hierarchies()) accessSync(mount, constants.W_OK);
  } catch (error) {
    return `this machine does not allow namespaces and cgroups (${messageOf(error)})`;
  }
  for (const [module, isLoaded] of Object.entries(MODULES)) {
    if (!isLoaded()) await run([onPath("modprobe") ?? "modprobe", module]).catch(() => undefined);
    if (!isLoaded()) return `the kernel's module ${module} is not loaded, and modprobe could not load it`;
  }
  return undefined;
}
