import { existsSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { BlockList } from "node:net";
import { basename, dirname, join } from "node:path";
import type { Duplex } from "node:stream";
import type { Kube } from "@remuda/core/kube";
import { isTrue, Node } from "@remuda/core/resources";
import type { ControlPlane } from "../control-plane.ts";
import type { Daemon } from "../daemon.ts";
import type { Card } from "../nvidia/cards.ts";
import { freePort } from "../ports.ts";
import { cacheFolder } from "../programs/cache.ts";
import { condaEnvironment } from "../programs/conda.ts";
import { debianPackages } from "../programs/debian.ts";
import { findProgram, NODE_PACKAGES, ownCopy } from "../programs/programs.ts";
import { run } from "../programs/shell.ts";
import { projectFile } from "../project.ts";
import { stockGpuLabels } from "../stand-in-gpus.ts";
import { dial, openTunnel, relay } from "../tunnel.ts";
import { type Workspace, writeFile } from "../workspace.ts";
import { createCgroups } from "./cgroups.ts";
import { containerdSocket, type NodePlan } from "./config.ts";
import { type Image, packImage } from "./images.ts";
import type { NodeIdentity } from "./network.ts";
import { NAMESPACES } from "./probe.ts";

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

export interface NodeOptions extends NodeIdentity {
  /** How many stand-ins for cards it has, if it has no real ones. */
  gpus: number;
  cards: readonly Card[];
  images: readonly Image[];
  /** Whether it is the sandbox's only node, to which the API server then sends all its traffic directly. */
  alone: boolean;
}

/** kubelet, containerd, kube-proxy and CoreDNS, in namespaces that have no way out but two Unix sockets and links to other nodes. */
export class RealNode {
  readonly name: string;
  private readonly links: string[] = [];

  private constructor(
    private readonly workspace: Workspace,
    private readonly plan: NodePlan,
    readonly daemon: Daemon,
  ) {
    this.name = plan.name;
  }

  static async start(workspace: Workspace, plane: ControlPlane, kube: Kube, options: NodeOptions): Promise<RealNode> {
    const plan = await planNode(workspace, plane, options);
    const iptables = await iptablesEnvironment(workspace);

    workspace.progress(
      `Starting containerd, kubelet, kube-proxy and CoreDNS${options.alone ? "" : ` on ${plan.name}`}`,
    );
    const api = await relay({ path: plan.apiSocket }, () => dial({ host: "127.0.0.1", port: plane.port }));
    workspace.defer(() => api.close());

    const cgroups = createCgroups(workspace.path("cgroups"), `${basename(workspace.folder)}-${plan.name}`);
    // Only the namespace's first process joins the cgroups, so it is the one that makes them its root. It is a shell
    // because it must reap orphans.
    const enter =
      'for cgroup in $CGROUPS; do echo $$ > "$cgroup/cgroup.procs" || exit; done; exec unshare --cgroup "$@"';
    const reap = '"$@" & wait $!';
    const planFile = writeFile(join(plan.folder, "plan.json"), plan);
    const main = [process.execPath, projectFile("packages/sandbox/dist/main.js"), planFile];
    const daemon = workspace.spawn(basename(plan.folder), {
      command: ["unshare", ...NAMESPACES, "bash", "-c", enter, "-", "bash", "-c", reap, "-", ...main],
      env: { ...iptables, PATH: `${dirname(plan.programs.containerd)}:${iptables.PATH}`, CGROUPS: cgroups.join(" ") },
    });

    const node = new RealNode(workspace, plan, daemon);
    await daemon.until("to start containerd", () => existsSync(containerdSocket(plan.folder)), workspace.signal);
    for (const image of options.images) await node.loadImage(image);
    await node.register(kube, options.gpus);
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
    const server = await relay({ host: "127.0.0.1", port: local }, () => this.dial(host, port));
    this.workspace.defer(() => server.close());
    return local;
  }

  /** A connection from inside the node's network. */
  dial(host: string, port: number): Promise<Duplex> {
    return openTunnel(this.plan.egressSocket, host, port);
  }

  /** Whether an address is the node's own or one of its pods'. */
  hosts(address: string): boolean {
    const [network = "", bits] = this.plan.subnet.split("/");
    const subnet = new BlockList();
    subnet.addSubnet(network, Number(bits));
    return subnet.check(address);
  }

  /** Joins two nodes with a veth pair, and routes each one's pods over it. */
  async link(other: RealNode): Promise<void> {
    // Busybox cannot name a pair's second end, which the kernel calls veth0.
    await this.ip(`link add ${other.name} type veth`);
    await this.ip(`link set veth0 name ${this.name}`);
    await this.ip(`link set ${this.name} netns ${other.daemon.pid}`);
    await this.routeTo(other);
    await other.routeTo(this);
  }

  /** As when a machine loses power: its peers get no FIN and no reset, and its kubelet says nothing more. */
  async powerOff(): Promise<void> {
    for (const link of this.links) await this.ip(`link set ${link} down`);
    await this.daemon.kill();
  }

  private async routeTo({ name, plan }: RealNode): Promise<void> {
    // Without an address of its own, the link would send ARP requests from the one that all nodes have.
    await this.ip(`address add ${this.plan.address}/32 dev ${name}`);
    await this.ip(`link set ${name} up`);
    await this.ip(`route add ${plan.address}/32 dev ${name}`);
    await this.ip(`route add ${plan.subnet} via ${plan.address}`);
    this.links.push(name);
  }

  private async ip(command: string): Promise<void> {
    // The id of a process that has ended may be another's by now.
    if (!this.daemon.running) throw new Error(`node ${this.name} has stopped`);
    await run([
      "nsenter",
      `--net=/proc/${this.daemon.pid}/ns/net`,
      this.plan.programs.busybox,
      "ip",
      ...command.split(" "),
    ]);
  }

  private async register(kube: Kube, gpus: number): Promise<void> {
    const nodes = kube.client(Node);
    const isSchedulable = async (): Promise<boolean> => {
      const node = await nodes.get(this);
      return isTrue(node?.status?.conditions, "Ready") && !node?.spec?.taints?.length;
    };
    await this.daemon.until("to be ready", isSchedulable, this.workspace.signal);
    const [card] = this.plan.cards;
    if (card) {
      const real = { gpus: this.plan.cards.length, gpuModel: card.model, gpuMemoryMiB: card.memoryMiB };
      await nodes.patch(this, { metadata: { labels: stockGpuLabels(real) } });
      const offersAll = async (): Promise<boolean> =>
        (await nodes.get(this))?.status?.allocatable?.["nvidia.com/gpu"] === String(real.gpus);
      return this.daemon.until("to offer its cards", offersAll, this.workspace.signal);
    }
    if (gpus === 0) return;
    const cards = { "nvidia.com/gpu": String(gpus) };
    await nodes.patch(this, { metadata: { labels: stockGpuLabels({ gpus }) } });
    await nodes.patch(this, { status: { capacity: cards, allocatable: cards } }, { subresource: "status" });
  }
}

async function planNode(workspace: Workspace, plane: ControlPlane, options: NodeOptions): Promise<NodePlan> {
  const { name, address, subnet, cards, alone } = options;
  const containerd = await findProgram("containerd", workspace);
  return {
    name,
    address,
    subnet,
    cards,
    folder: workspace.path(alone ? "node" : name),
    logPrefix: workspace.path("logs", alone ? "/" : `${name}-`),
    kubeconfig: plane.kubeconfig,
    apiPort: plane.port,
    apiSocket: workspace.path(`${name}-api.sock`),
    egressSocket: alone ? plane.egressSocket : workspace.path(`${name}-egress.sock`),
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
