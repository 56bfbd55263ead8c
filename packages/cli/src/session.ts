import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { findTarget, listObjects, quoted, type Target } from "@remuda/client";
import { Bus } from "@remuda/core/events";
import { Kube, type ListOptions } from "@remuda/core/kube";
import { type Kind, type KubeObject, messageOf } from "@remuda/core/resources";
import { readNatsUrl } from "./nats-url.ts";

export interface GlobalOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
  natsUrl?: string;
}

/** The cluster and the NATS servers that one command was pointed at. Each is reached only when it is asked for. */
export class Session {
  private connection: Kube | undefined;

  constructor(readonly options: GlobalOptions) {}

  /** The files that kubectl would read, joined like PATH. Empty if there is none. */
  get kubeconfig(): string {
    const { kubeconfig } = this.options;
    if (kubeconfig && !existsSync(kubeconfig)) throw new Error(`--kubeconfig: ${kubeconfig} does not exist`);
    const files = kubeconfig ?? (process.env.KUBECONFIG || join(homedir(), ".kube", "config"));
    return files
      .split(delimiter)
      .filter((file) => existsSync(file))
      .join(delimiter);
  }

  get hasCluster(): boolean {
    return Boolean(this.kubeconfig || process.env.KUBERNETES_SERVICE_HOST);
  }

  get kube(): Kube {
    if (!this.hasCluster) throw new Error("no kubeconfig found; name one with --kubeconfig or KUBECONFIG");
    this.connection ??= Kube.connect(
      { kubeconfig: this.kubeconfig, context: this.options.context },
      { name: "remuda" },
    );
    return this.connection;
  }

  /** Undefined for all of them, which is also the default where there is no kubeconfig to name one. */
  get namespace(): string | undefined {
    const { allNamespaces, namespace } = this.options;
    if (allNamespaces) return undefined;
    return namespace ?? (this.kubeconfig ? this.contextNamespace : undefined);
  }

  get contextNamespace(): string {
    return this.kube.transport.credentials.namespace ?? "default";
  }

  /** For a command that names a workload or makes one. */
  get oneNamespace(): string {
    if (this.options.allNamespaces) throw new Error("this command works in one namespace; use -n instead of -A");
    return this.options.namespace ?? this.contextNamespace;
  }

  /** The flags that lead a later command to this cluster and a namespace of it, each after a space. */
  flagsFor(namespace: string): string {
    const { kubeconfig, context } = this.options;
    const flags = {
      "--kubeconfig": kubeconfig,
      "--context": context,
      "-n": namespace !== this.contextNamespace && namespace,
    };
    return Object.entries(flags)
      .map(([flag, value]) => (value ? ` ${flag} ${quoted(value)}` : ""))
      .join("");
  }

  target(name: string, find = findTarget): Promise<Target> {
    return find(this.kube, this.oneNamespace, name);
  }

  get natsUrl(): string | undefined {
    return this.options.natsUrl ?? (process.env.NATS_URL || undefined);
  }

  /** A kind whose CRD is absent has no objects. */
  list<T extends KubeObject>(kind: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    return listObjects(this.kube, kind, options);
  }

  async bus(): Promise<Bus> {
    if (!this.natsUrl) throw new Error("NATS_URL is not set; name the NATS servers there or with --nats-url");
    const { env } = process;
    const { url, user = env.NATS_USER, password = env.NATS_PASSWORD } = readNatsUrl(this.natsUrl);
    const tls = { caFile: env.NATS_CA_FILE, certFile: env.NATS_CERT_FILE, keyFile: env.NATS_KEY_FILE };
    try {
      return await Bus.connect({ url, user, password, credsFile: env.NATS_CREDS_FILE, ...tls, name: "remuda" });
    } catch (error) {
      throw new Error(`cannot connect to NATS at ${url}: ${messageOf(error)}`);
    }
  }
}
