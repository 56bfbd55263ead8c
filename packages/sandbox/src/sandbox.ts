import { Kube } from "@remuda/core/kube";
import type { Manifest, Ref } from "@remuda/core/resources";
import { ControlPlane } from "./control-plane.ts";
import { applyManifests, createNamespace, installCrds, installRoles, SYSTEM_NAMESPACE } from "./install.ts";
import { Nats, type NatsOptions } from "./nats.ts";
import type { RealNode } from "./node/real-node.ts";
import { type RealNodesOptions, startRealNodes } from "./node/real-nodes.ts";
import { freePort } from "./ports.ts";
import { findProgram } from "./programs/programs.ts";
import { run } from "./programs/shell.ts";
import { parseManifests, SERVICES, type ServiceName } from "./project.ts";
import { type ServiceOptions, ServiceProcess } from "./service.ts";
import { type SimulatedNode, SimulatedNodes } from "./simulated/simulated-nodes.ts";
import { Workspace } from "./workspace.ts";

export interface SandboxOptions {
  /** One simulated node, unless given. */
  nodes?: ({ real: true } & RealNodesOptions) | readonly SimulatedNode[];
  /** Ours, unless given. */
  crds?: readonly Manifest[];
  nats?: NatsOptions;
  /** Beside those that the API server has on by default. */
  admissionPlugins?: readonly string[];
  /** Without one, simulated pods start at once and on no node. */
  scheduler?: boolean;
  controllerManager?: boolean;
  signal?: AbortSignal;
  progress?: (step: string) => void;
}

/** A real control plane and NATS on loopback, with a node or stand-ins for nodes. */
export class Sandbox {
  private constructor(
    readonly workspace: Workspace,
    readonly plane: ControlPlane,
    /** As the administrator. */
    readonly kube: Kube,
    readonly nats: Nats,
    private readonly nodes: RealNode[] | SimulatedNodes,
  ) {}

  static async start(options: SandboxOptions = {}): Promise<Sandbox> {
    const { nodes = [{ name: "simulated" }], scheduler = true, controllerManager = true } = options;
    const workspace = await Workspace.open(options.signal, options.progress);
    try {
      const nats = await Nats.start(workspace, options.nats);
      const plane = await ControlPlane.start(workspace, {
        simulated: !("real" in nodes),
        admissionPlugins: options.admissionPlugins,
      });
      const kube = Kube.connect({ kubeconfig: plane.kubeconfig }, { name: "sandbox" });
      workspace.defer(() => kube.close());
      for (const namespace of [SYSTEM_NAMESPACE, "default"]) await createNamespace(kube, namespace);
      await Promise.all([installCrds(kube, options.crds), installRoles(kube)]);
      await plane.startControllers({ scheduler, controllerManager });

      if ("real" in nodes)
        return new Sandbox(workspace, plane, kube, nats, await startRealNodes(workspace, plane, kube, nodes));
      const simulated = await SimulatedNodes.start(workspace, kube, plane.egressSocket, !scheduler);
      for (const node of nodes) await simulated.add(node);
      return new Sandbox(workspace, plane, kube, nats, simulated);
    } catch (error) {
      await workspace.close();
      throw error;
    }
  }

  get realNodes(): readonly RealNode[] {
    return Array.isArray(this.nodes) ? this.nodes : [];
  }

  /** The first real node. */
  get node(): RealNode {
    const [first] = this.realNodes;
    if (first) return first;
    throw new Error("this sandbox has simulated nodes");
  }

  get simulated(): SimulatedNodes {
    if (this.nodes instanceof SimulatedNodes) return this.nodes;
    throw new Error("this sandbox has a real node");
  }

  /** The settings that connect a service under its own role and NATS users. */
  settingsFor(name: ServiceName): Record<string, string | undefined> {
    const KUBECONFIG = this.plane.kubeconfigFor(`remuda-${name}`);
    return {
      KUBECONFIG,
      ...this.nats.settingsFor(name),
      RAY_DASHBOARD_ROUTE: "apiserver",
      GPU_EXPORTER_ROUTE: "apiserver",
    };
  }

  /** Makes what the chart makes for the gating webhook, and gives the gpu service's settings that switch it on. */
  async prepareWebhook(): Promise<Record<string, string>> {
    const [name, port] = ["remuda-gpu-webhook", await freePort()];
    const objects = [
      { apiVersion: "v1", kind: "Secret", metadata: { name } },
      { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration", metadata: { name } },
    ];
    await this.apply(objects, SYSTEM_NAMESPACE);
    return { GPU_WEBHOOK: name, GPU_WEBHOOK_PORT: String(port), GPU_WEBHOOK_URL: `https://127.0.0.1:${port}` };
  }

  /** Starts a service with those settings. It is not yet ready. */
  startService(name: ServiceName, options: ServiceOptions = {}): Promise<ServiceProcess> {
    const settings = { ...this.settingsFor(name), ...options.settings };
    return ServiceProcess.start(this.workspace, name, { ...options, settings });
  }

  /** Starts `remuda serve`, in which each service has those settings. It is not yet ready. */
  startTogether(settings: ServiceOptions["settings"] = {}): Promise<ServiceProcess<"serve">> {
    const own = SERVICES.flatMap((name) =>
      Object.entries(this.settingsFor(name)).map(([setting, value]) => [`${name.toUpperCase()}__${setting}`, value]),
    );
    return ServiceProcess.start(this.workspace, "serve", { settings: { ...Object.fromEntries(own), ...settings } });
  }

  /** Applies YAML text or objects. Those that name no namespace go to the one given. */
  apply(manifests: string | Manifest | readonly Manifest[], namespace?: string): Promise<void> {
    const objects = typeof manifests === "string" ? parseManifests(manifests) : [manifests].flat();
    return applyManifests(this.kube, objects, namespace);
  }

  async kubectl(args: readonly string[], input?: string): Promise<string> {
    const own = [`--kubeconfig=${this.plane.kubeconfig}`, `--cache-dir=${this.workspace.path("kubectl")}`];
    return run([await findProgram("kubectl"), ...own, ...args], { ...(input !== undefined && { input }) });
  }

  podLog({ namespace, name }: Ref, container?: string): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/log`;
    return this.kube.transport.text({ method: "GET", path, query: { container } });
  }

  stop(): Promise<void> {
    return this.workspace.close();
  }
}
