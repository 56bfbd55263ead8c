import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf } from "@remuda/core/resources";
import type { Fetching } from "./cache.ts";
import { condaEnvironment } from "./conda.ts";
import { debianPackages } from "./debian.ts";

const KUBERNETES = "1.34.3";

type Source = (program: string, fetching: Fetching) => Promise<string>;

function conda(name: string, ...packages: string[]): Source {
  return async (program, fetching) => join(await condaEnvironment(name, packages, fetching), "bin", program);
}

function debian(name: string, ...packages: string[]): Source {
  return async (program, fetching) => {
    const root = await debianPackages(name, packages, fetching);
    const file = ["usr/bin", "usr/sbin", "bin"]
      .map((folder) => join(root, folder, program))
      .find((path) => existsSync(path));
    if (!file) throw new Error(`${packages.join(", ")} holds no ${program}`);
    return file;
  };
}

const CONTROL_PLANE_PACKAGES = [`kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`, "etcd=3.4.16"];
const controlPlane = conda("control-plane", ...CONTROL_PLANE_PACKAGES);
export const NODE_PACKAGES = [`kubernetes-node=${KUBERNETES}`, "runc=1.4.1", "cni-plugins=1.3.0", "coredns=1.8.4"];
const node = conda("node", ...NODE_PACKAGES);

/** Where each program comes from: conda-forge if that has it, and otherwise Debian. */
const PROGRAMS = {
  etcd: controlPlane,
  "kube-apiserver": controlPlane,
  "kube-controller-manager": controlPlane,
  "kube-scheduler": controlPlane,
  kubectl: controlPlane,
  kubelet: node,
  "kube-proxy": node,
  coredns: node,
  runc: node,
  helm: conda("helm", "kubernetes-helm=4.2.0"),
  "nats-server": debian("nats", "nats-server"),
  containerd: debian("containerd", "containerd"),
  busybox: debian("busybox", "busybox-static"),
} satisfies Record<string, Source>;

export type Program = keyof typeof PROGRAMS;

/** The path of a program: in `REMUDA_PROGRAMS` if it is there, and otherwise in the cache, fetched if it is missing. */
export async function findProgram(program: Program, fetching: Fetching = {}): Promise<string> {
  return (
    ownCopy(program) ??
    PROGRAMS[program](program, fetching).catch((error: unknown) => {
      fetching.signal?.throwIfAborted();
      const remedy = "set REMUDA_PROGRAMS to a folder that holds it";
      throw new Error(`${program} could not be fetched; ${remedy}: ${messageOf(error)}`);
    })
  );
}

/** The user's own copy of a program, if the folder `REMUDA_PROGRAMS` has one. It is taken whatever its version. */
export function ownCopy(program: string): string | undefined {
  const folder = process.env.REMUDA_PROGRAMS;
  if (!folder) return undefined;
  if (!existsSync(folder)) throw new Error(`REMUDA_PROGRAMS: there is no folder ${folder}`);
  const file = resolve(folder, program);
  return existsSync(file) ? file : undefined;
}
