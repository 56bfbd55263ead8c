import type { RayCluster } from "@remuda/core/resources";
import { inject, injectable } from "@remuda/core/service";
import { clientAuthEnv, TOKEN_VARIABLE } from "../cluster/auth.ts";
import { dashboardPort, readHead, servePort } from "../cluster/groups.ts";
import { Heads } from "../cluster/heads.ts";
import { headHost } from "../names.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { Credentials } from "./credentials.ts";
import { Dashboard } from "./dashboard.ts";
import { Route } from "./route.ts";

/** The API server's proxy takes `Authorization` for itself. Ray reads this header too. */
const TOKEN_HEADER = "x-ray-authorization";

@injectable()
export class Dashboards {
  constructor(
    @inject(Route) private readonly route: Route,
    @inject(Credentials) private readonly credentials: Credentials,
    @inject(Heads) private readonly heads: Heads,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  /** A client that looks up the head pod for each call, and so outlasts a restart of the head. */
  of(cluster: RayCluster, signal?: AbortSignal): Dashboard {
    const head = readHead(cluster.spec);
    const host = headHost(cluster, this.settings.CLUSTER_DOMAIN);
    const variable = clientAuthEnv(cluster, head).find(({ name }) => name === TOKEN_VARIABLE);
    return new Dashboard(async (call) => {
      const token = await this.credentials.tokenOf(cluster, variable);
      const headers = token ? { [TOKEN_HEADER]: `Bearer ${token}` } : undefined;
      const destination = { pod: this.heads.of(cluster), port: dashboardPort(head), host };
      return this.route.send(destination, { ...call, headers, signal });
    });
  }

  /** The dashboard's `host:port` inside the Kubernetes cluster. */
  addressOf(cluster: RayCluster): string {
    return `${headHost(cluster, this.settings.CLUSTER_DOMAIN)}:${dashboardPort(readHead(cluster.spec))}`;
  }

  /** Whether the Serve proxy on the head would take a request. */
  async headServes(cluster: RayCluster, signal: AbortSignal): Promise<boolean> {
    const destination = { pod: this.heads.of(cluster), port: servePort(readHead(cluster.spec)) };
    const answer = await this.route
      .send(destination, { method: "GET", path: "/-/healthz", timeoutMs: 2000, signal })
      .catch(() => undefined);
    return answer?.code === 200;
  }
}
