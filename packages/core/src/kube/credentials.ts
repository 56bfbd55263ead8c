import http from "node:http";
import https from "node:https";
import { delimiter } from "node:path";
import { createSecureContext } from "node:tls";
// The package's index loads every generated API, which costs 50 MB.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";

export interface ClusterAccess {
  /** One kubeconfig file, or several joined like PATH. Without it, the pod's own service account is used. */
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

export interface Connection {
  agent: http.Agent;
  headers: Record<string, string>;
}

const REFRESH_MS = 60_000;

/** Where the API server is and how to authenticate. Tokens and certificates rotate, so they are read again each minute. */
export class Credentials {
  readonly server: URL;
  /** The namespace of the kubeconfig's context. */
  readonly namespace: string | undefined;
  private readonly config = new KubeConfig();
  private current: { connection: Promise<Connection>; until: number } | undefined;
  private pool: { agent: http.Agent; identity: string } | undefined;

  constructor({ kubeconfig, context }: ClusterAccess) {
    const [first, ...others] = kubeconfig?.split(delimiter).filter(Boolean) ?? [];
    if (first) this.config.loadFromFile(first);
    else if (process.env.KUBERNETES_SERVICE_HOST) this.config.loadFromCluster();
    else throw new Error("KUBECONFIG: not set, and this process is not in a pod; name a kubeconfig file");
    for (const file of others) {
      const other = new KubeConfig();
      other.loadFromFile(file);
      // As in kubectl, the first file that defines a name wins, since lookups take the first match.
      this.config.loadFromOptions({
        clusters: [...this.config.clusters, ...other.clusters],
        users: [...this.config.users, ...other.users],
        contexts: [...this.config.contexts, ...other.contexts],
        currentContext: this.config.currentContext || other.currentContext,
      });
    }
    if (context) this.config.setCurrentContext(context);

    const cluster = this.config.getCurrentCluster();
    if (!cluster) throw new Error(`KUBECONFIG: ${kubeconfig} has no context "${this.config.currentContext ?? ""}"`);
    this.server = new URL(cluster.server);
    this.namespace = this.config.getContextObject(this.config.currentContext)?.namespace;
  }

  connection(): Promise<Connection> {
    if (!this.current || performance.now() > this.current.until) {
      const connection = this.read();
      this.current = { connection, until: performance.now() + REFRESH_MS };
      connection.catch(() => this.expire());
    }
    return this.current.connection;
  }

  expire(): void {
    this.current = undefined;
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private async read(): Promise<Connection> {
    const headers: Record<string, string> = {};
    const options: https.RequestOptions = { headers };
    await this.config.applyToHTTPSOptions(options);
    if (options.auth) headers.Authorization = `Basic ${Buffer.from(options.auth).toString("base64")}`;
    if (this.config.getCurrentCluster()?.proxyUrl && typeof options.agent === "object") {
      return { agent: options.agent, headers };
    }

    // The library's own agent opens a TLS connection per request.
    const { ca, cert, key, servername, rejectUnauthorized = true } = options;
    const identity = JSON.stringify([ca, cert]);
    if (this.pool?.identity !== identity) {
      // One context serves every socket: making one costs more than the handshake.
      const secureContext = createSecureContext({ ca, cert, key });
      const tls = { secureContext, rejectUnauthorized, ...(servername && { servername }) };
      // A large buffer lets a busy watch arrive in few batches.
      const pooling = { highWaterMark: 2 ** 20, keepAlive: true, maxFreeSockets: 256, timeout: 60_000 };
      const agent =
        this.server.protocol === "http:" ? new http.Agent(pooling) : new https.Agent({ ...tls, ...pooling });
      this.pool = { agent, identity };
    }
    return { agent: this.pool.agent, headers };
  }
}
