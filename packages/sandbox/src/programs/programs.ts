import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "@remuda/core/resources";
import type { Fetching } from "./cache.ts";
import { condaEnvironment } from "./conda.ts";
import { debianPackages } from "./debian.ts";
import { fromRelease } from "./release.ts";
import { onPath, run } from "./shell.ts";

const KUBERNETES = "1.34.3";
const NATS = "2.9.10";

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

const natsServer: Source = (program, fetching) =>
  debian("nats", `nats-server=${NATS}*`)(program, fetching).catch(() => {
    const release = `https://github.com/nats-io/nats-server/releases/download/v${NATS}`;
    const url = `${release}/nats-server-v${NATS}-linux-${process.arch === "arm64" ? "arm64" : "amd64"}.tar.gz`;
    return fromRelease({ program, url, checksums: `${release}/SHA256SUMS` }, fetching);
  });

const controlPlane = conda(
  "control-plane",
  `kubernetes-server=${KUBERNETES}`,
  `kubernetes-client=${KUBERNETES}`,
  "etcd=3.4.16",
);
export const NODE_PACKAGES = [`kubernetes-node=${KUBERNETES}`, "runc=1.4.1", "cni-plugins=1.3.0", "coredns=1.8.4"];
const node = conda("node", ...NODE_PACKAGES);

/** `suits` matches what `--version` prints for a copy on PATH that will do. Without it, only the pinned copy will. */
const KUBERNETES_1_30 = /v1\.([3-9]\d)\./;
const PROGRAMS = {
  etcd: { source: controlPlane, suits: /Version: 3\.([4-9])\./ },
  "kube-apiserver": { source: controlPlane, suits: KUBERNETES_1_30 },
  "kube-controller-manager": { source: controlPlane, suits: KUBERNETES_1_30 },
  "kube-scheduler": { source: controlPlane, suits: KUBERNETES_1_30 },
  kubectl: { source: controlPlane },
  "nats-server": { source: natsServer, suits: /v2\.(9|[1-9]\d)\./ },
  kubelet: { source: node, suits: /v1\.3[0-4]\./ },
  "kube-proxy": { source: node, suits: KUBERNETES_1_30 },
  coredns: { source: node, suits: /CoreDNS-1\./ },
  runc: { source: node, suits: /runc version 1\./ },
  containerd: { source: debian("containerd", "containerd=1.6.20*"), suits: / v?1\.[67]\./ },
  busybox: { source: debian("busybox", "busybox-static=1:1.35.0*") },
  helm: { source: conda("helm", "kubernetes-helm=4.2.0") },
} satisfies Record<string, { source: Source; suits?: RegExp }>;

export type Program = keyof typeof PROGRAMS;

/** The path of a program: from PATH if that copy suits, and otherwise from the cache, fetched if it is missing. */
export async function findProgram(program: Program, fetching: Fetching = {}): Promise<string> {
  const { source, suits }: { source: Source; suits?: RegExp } = PROGRAMS[program];
  const installed = suits && onPath(program);
  if (installed && suits.test(await run([installed, "--version"]).catch(() => ""))) return installed;
  return source(program, fetching).catch((error: unknown) => {
    fetching.signal?.throwIfAborted();
    throw new Error(
      `${program} is needed, and could not be fetched${suits ? "; a copy on PATH would do" : ""}: ${messageOf(error)}`,
    );
  });
}
