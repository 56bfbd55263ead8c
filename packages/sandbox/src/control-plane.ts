import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { Kube } from "@remuda/core/kube";
import type { Daemon } from "./daemon.ts";
import { NETWORK } from "./node/network.ts";
import { freePort } from "./ports.ts";
import { findProgram } from "./programs/programs.ts";
import { SERVICES } from "./project.ts";
import type { Workspace } from "./workspace.ts";

const ADMIN = "admin";
const UNTHROTTLED = ["--kube-api-qps=2000", "--kube-api-burst=4000"];

/** etcd, kube-apiserver, kube-controller-manager and kube-scheduler. Only the API server has a port, on loopback. */
export class ControlPlane {
  /** The administrator's. */
  readonly kubeconfig: string;
  readonly certificate: string;
  /** Where the API server sends all that is bound for a pod, Service or kubelet, as HTTP CONNECT requests. */
  readonly egressSocket: string;
  private readonly tokens = new Map(
    [ADMIN, ...SERVICES.map((name) => `remuda-${name}`)].map((user) => [user, randomBytes(16).toString("hex")]),
  );
  /** The scheduler and the controller manager, as far as they were asked for. */
  readonly controllers: Daemon[] = [];
  private server: Daemon | undefined;
  private store: Daemon | undefined;

  private constructor(
    private readonly workspace: Workspace,
    readonly port: number,
    private readonly simulated: boolean,
    private readonly admissionPlugins: readonly string[],
  ) {
    this.certificate = workspace.path("pki", "apiserver.crt");
    this.egressSocket = workspace.path("egress.sock");
    this.kubeconfig = this.kubeconfigFor(ADMIN);
  }

  static async start(
    workspace: Workspace,
    options: { simulated: boolean; admissionPlugins?: readonly string[] | undefined },
  ): Promise<ControlPlane> {
    const plane = new ControlPlane(workspace, await freePort(), options.simulated, options.admissionPlugins ?? []);
    await plane.startApiServer();
    return plane;
  }

  get apiServer(): Daemon {
    if (!this.server) throw new Error("the API server has not been started");
    return this.server;
  }

  /** Its data is in the workspace's folder `etcd`. */
  get etcd(): Daemon {
    if (!this.store) throw new Error("etcd has not been started");
    return this.store;
  }

  /** `admin`, or `remuda-<service>`. Give `server` to go through a proxy. */
  kubeconfigFor(user: string, server = `https://127.0.0.1:${this.port}`): string {
    const { port, protocol } = new URL(server);
    const trust =
      protocol === "https:" ? { "certificate-authority": this.certificate } : { "insecure-skip-tls-verify": true };
    const file = user === ADMIN && Number(port) === this.port ? "kubeconfig" : `kubeconfigs/${user}-${port}`;
    return this.workspace.write(file, {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "sandbox", cluster: { server, ...trust } }],
      users: [{ name: user, user: { token: this.tokens.get(user) } }],
      contexts: [{ name: "sandbox", context: { cluster: "sandbox", user } }],
      "current-context": "sandbox",
    });
  }

  async ready(): Promise<void> {
    const { apiServer, workspace } = this;
    const hasCertificate = (): boolean => existsSync(workspace.path("pki", "apiserver.key"));
    await apiServer.until("to make its certificate", hasCertificate, workspace.signal);
    const kube = Kube.connect({ kubeconfig: this.kubeconfig }, { name: "sandbox" });
    const isReady = (): Promise<string> => kube.transport.text({ method: "GET", path: "/readyz" });
    await apiServer.until("to be ready", isReady, workspace.signal);
    kube.close();
  }

  /** Call this once the CRDs exist: Kubernetes' garbage collector takes half a minute to notice later ones. */
  async startControllers(wanted: { scheduler: boolean; controllerManager: boolean }): Promise<void> {
    const { workspace } = this;
    const common = [`--kubeconfig=${this.kubeconfig}`, "--leader-elect=false", "--secure-port=0", ...UNTHROTTLED];
    const start = async (name: "kube-scheduler" | "kube-controller-manager", ...flags: string[]): Promise<void> => {
      this.controllers.push(
        workspace.spawn(name, { command: [await findProgram(name, workspace), ...common, ...flags] }),
      );
    };
    if (wanted.scheduler) await start("kube-scheduler");
    if (!wanted.controllerManager) return;
    await start(
      "kube-controller-manager",
      `--service-account-private-key-file=${workspace.path("pki", "accounts.key")}`,
      `--root-ca-file=${this.certificate}`,
      `--flex-volume-plugin-dir=${workspace.path("flex")}`,
      // Simulated nodes send no heartbeats.
      `--controllers=*${this.simulated ? ",-node-lifecycle-controller" : ""}`,
    );
  }

  private async startApiServer(): Promise<void> {
    const { workspace } = this;
    const [etcd, apiServer] = [await findProgram("etcd", workspace), await findProgram("kube-apiserver", workspace)];
    workspace.progress("Starting etcd and kube-apiserver");
    // etcd wants a port even in the name of a socket, which it makes in its working directory.
    const [clients, peers] = ["unix://etcd:1", "unix://etcd:2"];
    this.store = workspace.spawn("etcd", {
      command: [
        etcd,
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        `--quota-backend-bytes=${8 * 2 ** 30}`,
        `--listen-client-urls=${clients}`,
        `--advertise-client-urls=${clients}`,
        `--listen-peer-urls=${peers}`,
        `--initial-advertise-peer-urls=${peers}`,
        `--initial-cluster=default=${peers}`,
        "--heartbeat-interval=20",
        "--election-timeout=100",
      ],
    });
    await this.store.until("to listen", () => existsSync(workspace.path("etcd:1")), workspace.signal);

    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const key = workspace.write("pki/accounts.key", privateKey.export({ type: "sec1", format: "pem" }).toString());
    const users = [...this.tokens].map(
      ([user, token]) => `${token},${user},${user}${user === ADMIN ? ",system:masters" : ""}\n`,
    );
    const connection = { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: this.egressSocket } } };
    const egress = workspace.write("egress.json", {
      apiVersion: "apiserver.k8s.io/v1beta1",
      kind: "EgressSelectorConfiguration",
      egressSelections: [{ name: "cluster", connection }],
    });
    this.server = workspace.spawn("kube-apiserver", {
      command: [
        apiServer,
        `--etcd-servers=unix://${workspace.path("etcd:1")}`,
        "--bind-address=127.0.0.1",
        `--secure-port=${this.port}`,
        `--advertise-address=${NETWORK.node}`,
        `--cert-dir=${workspace.path("pki")}`,
        `--token-auth-file=${workspace.write("pki/tokens.csv", users.join(""))}`,
        "--authorization-mode=RBAC",
        `--service-account-key-file=${key}`,
        `--service-account-signing-key-file=${key}`,
        "--service-account-issuer=https://kubernetes.default.svc",
        `--service-cluster-ip-range=${NETWORK.services}`,
        `--egress-selector-config-file=${egress}`,
        "--kubelet-preferred-address-types=InternalIP",
        "--allow-privileged",
        ...this.admissionPlugins.map((name) => `--enable-admission-plugins=${name}`),
        ...(this.simulated ? ["--disable-admission-plugins=TaintNodesByCondition"] : []),
      ],
    });
    await this.ready();
  }
}
