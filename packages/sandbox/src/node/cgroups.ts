import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { waitFor } from "../wait.ts";

export const CGROUP_ROOT = "/sys/fs/cgroup";

/**
 * Four times the default, for cgroup v1 and v2. At the default, all of a node's pods together get no more CPU than one
 * busy thread outside it, and Ray then misses its own limits on start-up time.
 */
const CPU_WEIGHT = { "cpu.shares": "4096", "cpu.weight": "400" };

export function isUnified(): boolean {
  return existsSync(join(CGROUP_ROOT, "cgroup.controllers"));
}

/** This process's cgroup v1 hierarchies: `cpu,cpuacct` or `name=systemd`, the folder it is mounted at, and our place in it. */
export function hierarchies(): { controllers: string; mount: string; own: string }[] {
  const lines = readFileSync("/proc/self/cgroup", "utf8").trim().split("\n");
  return lines.flatMap((line) => {
    const [, controllers, own = "/"] = line.split(":");
    return controllers ? [{ controllers, own, mount: join(CGROUP_ROOT, controllers.replace("name=", "")) }] : [];
  });
}

/** Under cgroup v2, lets the root's children use every controller, as a container runtime does. systemd enables only some. */
export function enableControllers(): void {
  const controllers = readFileSync(join(CGROUP_ROOT, "cgroup.controllers"), "utf8").trim();
  writeFileSync(join(CGROUP_ROOT, "cgroup.subtree_control"), controllers.replace(/\w+/g, "+$&"));
}

/** Makes a cgroup for one node in every hierarchy, so that two kubelets never see each other's pods. `record` lists them all. */
export function createCgroups(record: string, name: string): string[] {
  if (isUnified()) enableControllers();
  const parents = isUnified()
    ? [CGROUP_ROOT]
    : hierarchies().map(({ mount, own }) => (existsSync(join(mount, own)) ? join(mount, own) : mount));
  const folders = parents.filter((parent) => existsSync(parent)).map((parent) => join(parent, name));
  appendFileSync(record, `${folders.join("\n")}\n`);
  for (const folder of folders) {
    mkdirSync(folder);
    for (const [file, weight] of Object.entries(CPU_WEIGHT))
      if (existsSync(join(folder, file))) writeFileSync(join(folder, file), weight);
    // A new v1 cpuset is empty, and admits no process.
    for (const file of isUnified() ? [] : ["cpuset.cpus", "cpuset.mems"]) {
      if (existsSync(join(folder, file))) writeFileSync(join(folder, file), readFileSync(join(dirname(folder), file)));
    }
  }
  return folders;
}

/** Waits for the last processes of those whose names start with `prefix` to end, and removes them. */
export async function removeCgroups(record: string, prefix: string): Promise<void> {
  const folders = existsSync(record) ? readFileSync(record, "utf8").split("\n") : [];
  for (const folder of folders.filter((each) => each.startsWith(CGROUP_ROOT) && basename(each).startsWith(prefix))) {
    await waitFor(`${folder} to empty`, () => removeTree(folder), { timeoutMs: 30_000 });
  }
}

function removeTree(folder: string): true {
  if (!existsSync(folder)) return true;
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  rmdirSync(folder);
  return true;
}
