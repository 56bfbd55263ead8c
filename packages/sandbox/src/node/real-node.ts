import { existsSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Duplex } from "node:stream";
import type { Kube } from "@remuda/core/kube";
import { isTrue, Node } from "@remuda/core/resources";
import type { ControlPlane } from "../control-plane.ts";
import type { Daemon } from "../daemon.ts";
import { freePort } from "../ports.ts";
import { cacheFolder, type Fetching } from "../programs/cache.ts";
import { condaEnvironment } from "../programs/conda.ts";
import { debianPackages } from "../programs/debian.ts";
import { findProgram, NODE_PACKAGES, ownCopy } from "../programs/programs.ts";
import { run } from "../programs/shell.ts";
import { projectFile } from "../project.ts";
import { stockGpuLabels } from "../stand-in-gpus.ts";
import { dial, openTunnel, relay } from "../tunnel.ts";
import type { Workspace } from "../workspace.ts";
import { createCgroups } from "./cgroups.ts";
import { containerdSocket, NODE_NAME, type NodePlan, PAUSE_IMAGE } from "./config.ts";
import { type Image, packImage } from "./images.ts";
import { NAMESPACES } from "./probe.ts";

/** The names that the examples use. The sandbox makes images under them, and pulls nothing. */
export const IMAGES = {
  ray: "rayproject/ray:2.54.0",
  pytorch: "pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime",
  busybox: "busybox:1.36",
};

/** A head takes about 20 CPU seconds to start, and by default exits if one of its parts is not up within 30 s. */
const RAY_START_TIMEOUTS = {
  RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT: "300",
  RAY_DASHBOARD_STARTUP_TIMEOUT_S: "300",
};

const SERVE = ["fastapi", "uvicorn", "starlette", "watchfiles", "grpcio"];
const IPTABLES = [
  "iptables",
  "libxtables12",
  "libip4tc2",
  "libip6tc2",
  "libmnl0",
  "libnftnl11",
  "libnetfilter-conntrack3",
  "libnfnetlink0",
];

/** The environment with Ray and PyTorch. */
export function pythonEnvironment(fetching: Fetching = {}): Promise<string> {
  return condaEnvironment("python", ["python=3.11", "ray-default=2.54.0", "pytorch-cpu=2.9.1", ...SERVE], fetching);
}

/** kubelet, containerd, kube-proxy and CoreDNS, in namespaces that have no way out but two Unix sockets. */
export class RealNode {
  readonly name = NODE_NAME;

  private constructor(
    private readonly workspace: Workspace,
    private readonly plan: NodePlan,
    readonly daemon: Daemon,
  ) {}

  static async start(workspace: Workspace, plane: ControlPlane, kube: Kube, gpus: number): Promise<RealNode> {
    const plan = await planNode(workspace, plane);
    const iptables = await iptablesEnvironment(workspace);
    const python = await pythonEnvironment(workspace);
    workspace.progress("Starting containerd, kubelet, kube-proxy and CoreDNS");
    const api = await relay({ path: plan.apiSocket }, () => dial({ host: "127.0.0.1", port: plane.port }));
    workspace.defer(() => api.close());

    const cgroups = createCgroups(workspace.path("cgroups"), basename(workspace.folder));
    // Only the namespace's first process joins the cgroups, so it is the one that makes them its root. It is a shell
    // because it must reap orphans.
    const enter =
      'for cgroup in $CGROUPS; do echo $$ > "$cgroup/cgroup.procs" || exit; done; exec unshare --cgroup "$@"';
    const reap = '"$@" & wait $!';
    const planFile = workspace.write("node/plan.json", plan);
    const main = [process.execPath, projectFile("packages/sandbox/dist/main.js"), planFile];
    const daemon = workspace.spawn("node", {
      command: ["unshare", ...NAMESPACES, "bash", "-c", enter, "-", "bash", "-c", reap, "-", ...main],
      env: { ...iptables, PATH: `${dirname(plan.programs.containerd)}:${iptables.PATH}`, CGROUPS: cgroups.join(" ") },
    });

    const node = new RealNode(workspace, plan, daemon);
    await daemon.until("to start containerd", () => existsSync(containerdSocket(plan.folder)), workspace.signal);
    const pause = ["/bin/sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"];
    await node.loadImage({ names: [PAUSE_IMAGE], entrypoint: pause });
    await node.loadImage({ names: [IMAGES.busybox] });
    await node.loadImage({
      names: [IMAGES.ray, IMAGES.pytorch],
      path: [`${python}/bin`],
      env: { RAY_USAGE_STATS_ENABLED: "0", ...RAY_START_TIMEOUTS },
    });
    await node.register(kube, gpus);
    return node;
  }

  /** Where the host finds the kubelet's `/var/lib/kubelet`, which holds the device plugins' sockets. */
  get kubeletFolder(): string {
    return join(this.plan.folder, "var/lib/kubelet");
  }

  async loadImage(image: Image): Promise<void> {
    const folder = mkdtempSync(this.workspace.path("image-"));
    await this.importImage(await packImage(folder, this.plan.programs.busybox, image));
    rmSync(folder, { recursive: true });
  }

  /** Loads an archive such as `docker save` writes. It must lie in the sandbox's folder or the cache. */
  async importImage(archive: string): Promise<void> {
    const { folder, programs } = this.plan;
    const ctr = [programs.ctr, `--address=${containerdSocket(folder)}`, "--namespace=k8s.io"];
    await run([...ctr, "images", "import", archive]);
  }

  /** A loopback port that leads to the address of a pod or Service. */
  async forward(host: string, port: number): Promise<number> {
    const local = await freePort();
    const open = (): Promise<Duplex> => openTunnel(this.plan.egressSocket, host, port);
    const server = await relay({ host: "127.0.0.1", port: local }, open);
    this.workspace.defer(() => server.close());
    return local;
  }

  private async register(kube: Kube, gpus: number): Promise<void> {
    const nodes = kube.client(Node);
    const isSchedulable = async (): Promise<boolean> => {
      const node = await nodes.get(this);
      return isTrue(node?.status?.conditions, "Ready") && !node?.spec?.taints?.length;
    };
    await this.daemon.until("to be ready", isSchedulable, this.workspace.signal);
    if (gpus === 0) return;
    const cards = { "nvidia.com/gpu": String(gpus) };
    await nodes.patch(this, { metadata: { labels: stockGpuLabels({ gpus }) } });
    await nodes.patch(this, { status: { capacity: cards, allocatable: cards } }, { subresource: "status" });
  }
}

async function planNode(workspace: Workspace, plane: ControlPlane): Promise<NodePlan> {
  const containerd = await findProgram("containerd", workspace);
  return {
    folder: workspace.path("node"),
    kubeconfig: plane.kubeconfig,
    apiPort: plane.port,
    apiSocket: workspace.path("api.sock"),
    egressSocket: plane.egressSocket,
    cache: cacheFolder(),
    cniPlugins: join(await condaEnvironment("node", NODE_PACKAGES, workspace), "lib/cni"),
    programs: {
      containerd,
      ctr: join(dirname(containerd), "ctr"),
      runc: await findProgram("runc", workspace),
      kubelet: await findProgram("kubelet", workspace),
      "kube-proxy": await findProgram("kube-proxy", workspace),
      coredns: await findProgram("coredns", workspace),
      busybox: await findProgram("busybox", workspace),
    },
  };
}

/** What a process needs in its environment to run iptables. */
export async function iptablesEnvironment(workspace: Workspace): Promise<Record<string, string> & { PATH: string }> {
  const system = `${process.env.PATH}:/usr/sbin:/sbin`;
  const own = ownCopy("iptables");
  if (own) return { PATH: `${dirname(own)}:${system}` };
  const root = await debianPackages("iptables", IPTABLES, workspace);
  const libraries = join(root, "usr/lib", process.arch === "arm64" ? "aarch64-linux-gnu" : "x86_64-linux-gnu");
  const links = mkdtempSync(workspace.path("iptables-"));
  for (const name of ["iptables", "ip6tables"].flatMap((base) => [base, `${base}-save`, `${base}-restore`])) {
    symlinkSync(join(root, "usr/sbin/xtables-legacy-multi"), join(links, name));
  }
  return { PATH: `${links}:${system}`, LD_LIBRARY_PATH: libraries, XTABLES_LIBDIR: join(libraries, "xtables") };
}
