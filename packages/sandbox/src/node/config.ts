import { join } from "node:path";
import type { Card } from "../nvidia/cards.ts";
import { NETWORK, type NodeIdentity } from "./network.ts";

export const PAUSE_IMAGE = "sandbox/pause:1";

/** All that the process inside the namespaces is told. */
export interface NodePlan extends NodeIdentity {
  folder: string;
  /** What the paths of its logs start with. */
  logPrefix: string;
  kubeconfig: string;
  apiPort: number;
  apiSocket: string;
  egressSocket: string;
  /** Shown read-only in every container. */
  cache: string;
  cniPlugins: string;
  cards: readonly Card[];
  programs: Record<"containerd" | "ctr" | "runc" | "kubelet" | "kube-proxy" | "coredns" | "busybox", string>;
}

export function containerdSocket(folder: string): string {
  return join(folder, "containerd.sock");
}

export function containerdConfig({ folder, cniPlugins, programs }: NodePlan): string {
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  return `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = ${JSON.stringify(containerdSocket(folder))}
[${cri}]
sandbox_image = "docker.io/${PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
[${cri}.cni]
bin_dir = ${JSON.stringify(cniPlugins)}
conf_dir = ${JSON.stringify(join(folder, "cni"))}
[${cri}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = ${JSON.stringify(join(folder, "container.json"))}
[${cri}.containerd.runtimes.runc.options]
BinaryName = ${JSON.stringify(programs.runc)}
`;
}

export function cniConfig({ address, subnet }: NodePlan): object {
  return {
    cniVersion: "1.0.0",
    name: "sandbox",
    plugins: [
      {
        type: "bridge",
        bridge: NETWORK.bridge,
        isGateway: true,
        hairpinMode: true,
        ipam: {
          type: "host-local",
          ranges: [[{ subnet, gateway: address }]],
          routes: [{ dst: "0.0.0.0/0" }],
        },
      },
    ],
  };
}

export function kubeletConfig({ folder }: NodePlan): object {
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: `unix://${containerdSocket(folder)}`,
    // Only the API server's tunnel and the sandbox's pods can reach this kubelet.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    cgroupDriver: "cgroupfs",
    failSwapOn: false,
    oomScoreAdj: 0,
    resolvConf: "",
    clusterDNS: [NETWORK.node],
    clusterDomain: "cluster.local",
    evictionHard: { "memory.available": "1%", "nodefs.available": "1%", "imagefs.available": "1%" },
    imageGCHighThresholdPercent: 100,
    volumePluginDir: join(folder, "volume-plugins"),
  };
}

/** Short lifetimes, so that a rank which asked for a peer too early soon finds it. */
export function corefile({ kubeconfig }: NodePlan): string {
  return `.:53 {
  kubernetes cluster.local in-addr.arpa {
    kubeconfig ${kubeconfig} sandbox
    pods insecure
    ttl 1
  }
}
`;
}
