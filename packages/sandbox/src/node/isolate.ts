import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../programs/shell.ts";
import { CGROUP_ROOT, enableControllers, hierarchies, isUnified } from "./cgroups.ts";
import type { NodePlan } from "./config.ts";
import { NETWORK } from "./network.ts";

/** Sysctls that the kubelet sets and that no namespace isolates. A copy is mounted over each, to spare the host's. */
const HOST_WIDE = [
  "vm/overcommit_memory",
  "vm/panic_on_oom",
  "kernel/panic",
  "kernel/panic_on_oops",
  "kernel/keys/root_maxkeys",
  "kernel/keys/root_maxbytes",
];

const mount = (...args: string[]): Promise<string> => run(["mount", "--no-mtab", ...args]);

/** Prepares fresh namespaces so that a node can run in them and leave the host as it was. */
export async function isolate({ name, address, subnet, folder, programs }: NodePlan): Promise<void> {
  await mountCgroups();
  await mount("-t", "tmpfs", "tmpfs", "/run");
  for (const path of ["/var/lib", "/var/log"]) {
    mkdirSync(join(folder, path), { recursive: true });
    await mount("--bind", join(folder, path), path);
  }
  for (const setting of HOST_WIDE.map((each) => `/proc/sys/${each}`).filter((file) => existsSync(file))) {
    const decoy = `/run/${setting.replaceAll("/", "-")}`;
    writeFileSync(decoy, readFileSync(setting));
    await mount("--bind", decoy, setting);
  }
  await mount("--make-rshared", "/");

  const busybox = (command: string): Promise<string> => run([programs.busybox, ...command.split(" ")]);
  await busybox(`hostname ${name}`);
  await busybox("ip link set lo up");
  await busybox(`ip link add ${NETWORK.bridge} type bridge`);
  // Without an address of its own, a bridge takes a pod's and changes it when that pod goes.
  await busybox(`ip link set ${NETWORK.bridge} address 02:00:00:00:00:01`);
  await busybox(`ip address add ${address}/${subnet.split("/")[1]} dev ${NETWORK.bridge}`);
  if (address !== NETWORK.node) await busybox(`ip address add ${NETWORK.node}/32 dev lo`);
  await busybox(`ip link set ${NETWORK.bridge} up`);
  await busybox(`ip route add default dev ${NETWORK.bridge}`);
  writeFileSync("/proc/sys/net/ipv4/ip_forward", "1");
  writeFileSync("/proc/sys/net/bridge/bridge-nf-call-iptables", "1");
}

/** Mounted anew inside a cgroup namespace, each hierarchy has the node's own cgroup as its root. */
async function mountCgroups(): Promise<void> {
  const unified = isUnified();
  await mount("-t", "sysfs", "sysfs", "/sys");
  if (unified) {
    await mount("-t", "cgroup2", "cgroup2", CGROUP_ROOT);
    // A v2 cgroup that holds processes cannot hand controllers to its children.
    mkdirSync(`${CGROUP_ROOT}/init`);
    for (const pid of [1, process.pid]) writeFileSync(`${CGROUP_ROOT}/init/cgroup.procs`, String(pid));
    return enableControllers();
  }
  await mount("-t", "tmpfs", "tmpfs", CGROUP_ROOT);
  for (const { controllers, mount: point } of hierarchies()) {
    mkdirSync(point);
    const options = controllers.startsWith("name=") ? `none,${controllers}` : controllers;
    await mount("-t", "cgroup", "-o", options, "cgroup", point);
  }
}
