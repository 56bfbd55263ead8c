import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Duplex } from "node:stream";
import { type Controller, createFactory, watchFeed } from "@remuda/core/controller";
import { ignore, isNotFound, type Kube, SILENT } from "@remuda/core/kube";
import { isDeleting, keyOf, Node, type Pod, type Ref, timestamp } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { type StandInGpus, stockGpuLabels } from "../stand-in-gpus.ts";
import { dial, serveTunnels } from "../tunnel.ts";
import { waitFor } from "../wait.ts";
import type { Workspace } from "../workspace.ts";
import { logListener, type SimulatedLog } from "./logs.ts";
import { type Exit, exitedStatus, runningStatus, waitingStatus } from "./pod-status.ts";

export interface SimulatedNode extends StandInGpus {
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** Over a default of 64 cores, 512Gi and 250 pods. */
  allocatable?: Record<string, string>;
  taints?: { key: string; value?: string; effect: string }[];
}

/** On a pod: report it Succeeded this many seconds after it starts. A real node ignores it. */
export const SIMULATED_SECONDS = "sandbox.remuda.dev/simulated-seconds";

/** Never dialled: the API server's tunnel ends in this process. */
const KUBELET_ADDRESS = "10.127.0.1";

/** A stand-in for kubelets: it reports the status of pods, and runs nothing. */
export class SimulatedNodes {
  /** What a pod reports when it reaches a node. After changing this or `lingers`, call `review`. */
  onArrival: (pod: Pod) => "ready" | "unready" | "pending" = () => "ready";
  /** Whether a deleted pod stays Terminating. */
  lingers: (pod: Pod) => boolean = () => false;
  /** The pods as the nodes see them. Its cache and listeners cost no request. */
  readonly pods: Controller<Pod>;
  private readonly standIns = new Map<number, (pod: Pod) => RequestListener>();
  private readonly servers = new Set<Server>();
  private addresses = 1;
  private kubeletSocket: string | undefined;

  private constructor(
    private readonly kube: Kube,
    private readonly workspace: Workspace,
    /** With no scheduler, pods start without a node. */
    private readonly unbound: boolean,
  ) {
    this.pods = createFactory({ kube, feed: watchFeed(kube, SILENT), log: SILENT }).core.pod;
    this.pods.cache.addIndexer("address", ({ status }) => [status?.podIP]);
    this.pods.onChange((pod) => pod && this.reconcile(pod));
  }

  static async start(workspace: Workspace, kube: Kube, egress: string, unbound: boolean): Promise<SimulatedNodes> {
    const nodes = new SimulatedNodes(kube, workspace, unbound);
    const running = new AbortController();
    const ended = nodes.pods.controllers.start(running.signal);
    const tunnels = await serveTunnels(egress, (host, port) => nodes.reach(host, port));
    workspace.defer(async () => {
      running.abort();
      for (const server of nodes.servers) server.closeAllConnections();
      tunnels.close();
      await ended;
    });
    return nodes;
  }

  async add({ name, labels, annotations, allocatable, taints, ...cards }: SimulatedNode): Promise<void> {
    const gpus = cards.gpus && { "nvidia.com/gpu": String(cards.gpus) };
    const resources = { cpu: "64", memory: "512Gi", pods: "250", ...gpus, ...allocatable };
    const usualLabels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", ...stockGpuLabels(cards) };
    const addresses = this.kubeletSocket && [{ type: "InternalIP", address: KUBELET_ADDRESS }];
    await this.kube.client(Node).create({
      metadata: { name, annotations, labels: { ...usualLabels, ...labels } },
      spec: { taints },
      status: { capacity: resources, allocatable: resources, addresses, conditions: [readyCondition(true)] },
    });
  }

  async setReady(name: string, ready: boolean, since = new Date()): Promise<void> {
    const status = { conditions: [readyCondition(ready, since)] };
    await this.kube.client(Node).patch({ name }, { status }, { subresource: "status" });
  }

  review(): void {
    this.pods.enqueueAll();
  }

  /** Waits for the pod to run, and then ends its containers. */
  async exit(ref: Ref, exit: number | Exit): Promise<void> {
    const pod = await waitFor(`pod ${keyOf(ref)} to run`, async () => {
      const live = await this.pods.client.get(ref);
      return live?.status?.phase === "Running" && live;
    });
    await this.report(pod, exitedStatus(pod, typeof exit === "number" ? { code: exit } : exit));
  }

  /** For a pod that `onArrival` left pending: why its containers cannot start. */
  stall(pod: Pod, reason: string, message: string): Promise<void> {
    return this.report(pod, waitingStatus(pod, reason, message));
  }

  /** Merges any fields into a pod's status. */
  async report(pod: Pod, status: object): Promise<void> {
    await this.kube
      .client(this.pods.kind)
      .patch(pod.metadata, { status }, { type: "strategic", subresource: "status" });
  }

  /** Answers what the API server proxies to this port of any running pod. Every other port refuses. */
  serve(port: number, standIn: (pod: Pod) => RequestListener): void {
    this.standIns.set(port, standIn);
  }

  /** Gives logs to the pods of the nodes that are added from now on. */
  async serveLogs(logOf: (pod: Pod) => SimulatedLog): Promise<void> {
    // The API server does not check a kubelet's certificate, so its own will do.
    const [cert, key] = ["crt", "key"].map((part) => readFileSync(this.workspace.path("pki", `apiserver.${part}`)));
    const server = createTlsServer(
      { cert, key },
      logListener((ref) => this.pods.cache.get(ref), logOf),
    );
    this.kubeletSocket = this.workspace.path("kubelet.sock");
    await once(server.listen(this.kubeletSocket), "listening");
    this.workspace.defer(() => server.close().closeAllConnections());
  }

  private async reach(address: string, port: number): Promise<Duplex> {
    if (address === KUBELET_ADDRESS && this.kubeletSocket) return dial({ path: this.kubeletSocket });
    const pod = this.pods.cache.getByIndex("address", address).find((each) => !isPodFinished(each));
    const standIn = this.standIns.get(port);
    if (!pod || !standIn) throw new Error(`nothing listens at ${address}:${port}`);
    const path = this.workspace.path(`pod-${this.addresses++}.sock`);
    const server = createServer((request, response) => {
      const alive = this.pods.cache.get(pod.metadata)?.metadata.uid === pod.metadata.uid;
      if (alive) this.standIns.get(port)?.(pod)(request, response);
      else request.socket.destroy();
    }).listen(path);
    this.servers.add(server);
    const socket = await dial({ path });
    return socket.once("close", () => this.servers.delete(server.close()));
  }

  private async reconcile(pod: Pod): Promise<void> {
    const { metadata, spec, status } = pod;
    const options = { type: "strategic", subresource: "status", ifVersion: metadata.resourceVersion } as const;
    const write = (next: object): Promise<unknown> => this.pods.client.patch(metadata, { status: next }, options);
    if (!spec.nodeName && (!this.unbound || spec.schedulingGates?.length)) return;

    if (isDeleting(pod)) {
      if (this.lingers(pod)) return;
      if (!isPodFinished(pod)) await write(exitedStatus(pod, { code: 143 })).catch(ignore(isNotFound));
      if (metadata.deletionGracePeriodSeconds) await this.pods.client.delete(metadata, { gracePeriodSeconds: 0 });
    } else if (status?.phase === "Pending") {
      const arrival = this.onArrival(pod);
      const n = ++this.addresses;
      if (arrival !== "pending")
        await write(runningStatus(pod, `10.${128 + (n >> 16)}.${(n >> 8) & 255}.${n & 255}`, arrival === "ready"));
    } else if (status?.phase === "Running" && metadata.annotations?.[SIMULATED_SECONDS]) {
      const left =
        Date.parse(status.startTime ?? "") + Number(metadata.annotations[SIMULATED_SECONDS]) * 1000 - Date.now();
      if (left > 0) this.pods.enqueueAfter(metadata, left);
      else await write(exitedStatus(pod, { code: 0 }));
    }
  }
}

function readyCondition(ready: boolean, since = new Date()): object {
  const status = ready ? "True" : "Unknown";
  return { type: "Ready", status, reason: "Simulated", lastTransitionTime: timestamp(since) };
}
