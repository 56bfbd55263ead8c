import { readFileSync } from "node:fs";
import type http from "node:http";
import type https from "node:https";
// The package's index loads every generated API, which costs 50 MB.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf } from "../resources/index.ts";
import { pooledAgent } from "./agent.ts";
import { NoCredentials } from "./errors.ts";
import { ExecPlugin } from "./exec-plugin.ts";
import { hasClientCertificate, type KubeContext, readContext, type UserEntry } from "./kubeconfig.ts";
import { proxyFromEnvironment } from "./proxy.ts";

export interface ClusterAccess {
  /** One kubeconfig file, or several joined like PATH. Without it, the pod's own service account is used. */
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

export interface Connection {
  agent: http.Agent;
  headers: Record<string, string>;
  /** More headers, each to be sent once for each of its values. */
  repeatedHeaders?: Record<string, string[]>;
}

const REFRESH_MS = 60_000;

/** Where the API server is and how to authenticate. Tokens and certificates rotate, so they are read again each minute. */
export class Credentials {
  readonly server: URL;
  /** The namespace of the kubeconfig's context. */
  readonly namespace: string | undefined;
  private readonly config = new KubeConfig();
  private readonly user: UserEntry = {};
  private readonly plugin: ExecPlugin | undefined;
  private readonly proxy: URL | undefined;
  private current: { connection: Promise<Connection>; until: number } | undefined;
  private pool: { agent: http.Agent; identity: string } | undefined;

  constructor({ kubeconfig, context }: ClusterAccess) {
    if (!kubeconfig) {
      if (!process.env.KUBERNETES_SERVICE_HOST)
        throw new Error("KUBECONFIG: not set, and this process is not in a pod; name a kubeconfig file");
      if (context) throw new Error(`KUBECONFIG: not set, so there is no context "${context}"`);
      this.config.loadFromCluster();
      this.server = parseUrl("server", this.config.getCurrentCluster()?.server ?? "");
      this.namespace = this.config.getContextObject(this.config.currentContext)?.namespace;
      return;
    }

    const { cluster, user, namespace } = allowingPlainHttp(readContext(kubeconfig, context));
    this.server = parseUrl("server", cluster.server);
    this.namespace = namespace;
    this.user = user;
    const proxy = cluster["proxy-url"] || proxyFromEnvironment(this.server, process.env);
    this.proxy = proxy ? parseUrl(cluster["proxy-url"] ? "proxy-url" : "HTTPS_PROXY", proxy) : undefined;
    // kubectl runs no plugin for a user who has other credentials.
    const hasOthers = user.token || user.tokenFile || user.username || hasClientCertificate(user);
    this.plugin = user.exec && !hasOthers ? new ExecPlugin(user.exec, cluster) : undefined;
    const name = "current";
    const forLibrary = {
      clusters: [{ name, cluster }],
      users: [{ name, user: { ...user, as: user.as || undefined, exec: undefined } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      "current-context": name,
    };
    this.config.loadFromString(JSON.stringify(forLibrary));
  }

  connection(): Promise<Connection> {
    if (this.current && performance.now() < this.current.until) return this.current.connection;
    // A login may take minutes, and every request meanwhile waits for the same one.
    const current = { connection: this.read().catch(throwNoCredentials), until: Infinity };
    this.current = current;
    current.connection.then(
      () => (current.until = performance.now() + Math.min(REFRESH_MS, this.plugin?.validMs ?? Infinity)),
      () => (current.until = 0),
    );
    return current.connection;
  }

  /** Has them read again, because the API server has refused them. */
  expire(): void {
    if (this.current?.until === Infinity) return;
    this.current = undefined;
    this.plugin?.forget();
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private async read(): Promise<Connection> {
    const headers: Record<string, string> = {};
    const options: https.RequestOptions = { headers };
    await this.config.applyToHTTPSOptions(options);
    if (options.auth) headers.Authorization = `Basic ${Buffer.from(options.auth).toString("base64")}`;
    const issued = await this.plugin?.credential();
    const token = issued?.token || readTokenFile(this.user);
    if (token) headers.Authorization = `Bearer ${token}`;
    if (issued?.clientCertificateData && issued.clientKeyData)
      Object.assign(options, { cert: issued.clientCertificateData, key: issued.clientKeyData });

    const identity = JSON.stringify([options.ca, options.cert]);
    if (this.pool?.identity !== identity)
      this.pool = { agent: pooledAgent(this.server, this.proxy, options), identity };
    return { agent: this.pool.agent, headers, repeatedHeaders: impersonation(this.user) };
  }
}

/** kubectl reaches a server with no TLS, such as `kubectl proxy`, and sends it no secret. The library would refuse it. */
function allowingPlainHttp(context: KubeContext): KubeContext {
  const { cluster, user } = context;
  if (!cluster.server.startsWith("http:") || cluster["insecure-skip-tls-verify"]) return context;
  const impersonating = Object.entries(user).filter(([field]) => /^as($|-)/.test(field));
  return {
    ...context,
    cluster: { ...cluster, "insecure-skip-tls-verify": true },
    user: Object.fromEntries(impersonating),
  };
}

/** The file wins over `token`, which stands in while the file cannot be read. */
function readTokenFile({ tokenFile, token }: UserEntry): string | undefined {
  try {
    return tokenFile ? readFileSync(tokenFile, "utf8").trim() : undefined;
  } catch (error) {
    if (token) return undefined;
    throw new Error(`tokenFile: ${messageOf(error)}`);
  }
}

/** The library sends `as`, and drops the fields that go with it. */
function impersonation(user: UserEntry): Record<string, string[]> {
  const headers: Record<string, string[]> = {};
  if (user["as-uid"]) headers["Impersonate-Uid"] = [user["as-uid"]];
  if (user["as-groups"]?.length) headers["Impersonate-Group"] = user["as-groups"];
  for (const [key, values] of Object.entries(user["as-user-extra"] ?? {}))
    headers[`Impersonate-Extra-${encodeURIComponent(key)}`] = values;
  return headers;
}

/** The message leaves the value out, as a proxy's may hold a password. */
function parseUrl(field: string, text: string): URL {
  if (URL.canParse(text) && /^(https?|socks\w*):\/\//i.test(text)) return new URL(text);
  throw new Error(`KUBECONFIG: ${field}: must be a URL such as https://host:port`);
}

function throwNoCredentials(cause: unknown): never {
  throw new NoCredentials(messageOf(cause), { cause });
}
