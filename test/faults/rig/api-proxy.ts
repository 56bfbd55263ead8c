import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Agent, request } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { Sandbox, ServiceName } from "@remuda/sandbox";
import { Valve } from "./valve.ts";

/** One request of a service, other than for its Lease. */
export interface Call {
  at: Date;
  service: ServiceName;
  method: string;
  path: string;
  resource: string;
  isWatch: boolean;
  /** Changes Kubernetes, or Ray through the API server's proxy. */
  isWrite: boolean;
  body: string;
}

/** What becomes of a call. A hook that returns nothing lets it pass. */
export interface Hook {
  /** Waiting delays the call, and a status code answers it in the server's place. */
  before?(call: Call): number | undefined | void | Promise<number | undefined | void>;
  /** The server has acted on the call, and the service has not heard yet. */
  after?(call: Call, code: number): "lose" | undefined | void | Promise<"lose" | undefined | void>;
}

const REASONS: Record<number, string> = { 410: "Expired", 429: "TooManyRequests", 500: "InternalError" };

/** Stands between the services and the real API server, and injects faults. */
export class ApiProxy {
  readonly hooks = new Set<Hook>();
  /** Holds back what watches of a resource deliver. */
  private readonly valves = new Map<string, Valve>();
  private readonly watches = new Map<ServerResponse, { resource: string; silent: boolean }>();
  private readonly agent: Agent;

  constructor(private readonly sandbox: Sandbox) {
    this.agent = new Agent({ ca: readFileSync(sandbox.plane.certificate), keepAlive: true });
    sandbox.workspace.defer(() => this.agent.destroy());
  }

  /** A kubeconfig that leads one service through this proxy. */
  async kubeconfigFor(service: ServiceName) {
    const server = createServer((incoming, outgoing) => {
      this.carry(service, incoming, outgoing).catch(() => outgoing.destroy());
    });
    server.keepAliveTimeout = 0;
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.sandbox.workspace.defer(() => server.close().closeAllConnections());
    return this.sandbox.plane.kubeconfigFor(
      `remuda-${service}`,
      `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    );
  }

  valve(resource: string) {
    if (!this.valves.has(resource)) this.valves.set(resource, new Valve());
    return this.valves.get(resource)!;
  }

  /** The watches that are open now stay open and never speak again. */
  silenceWatches(resources?: string[]) {
    for (const watch of this.watches.values()) watch.silent ||= resources?.includes(watch.resource) ?? true;
  }

  cutWatches() {
    for (const watch of this.watches.keys()) watch.destroy();
  }

  private async carry(service: ServiceName, incoming: IncomingMessage, outgoing: ServerResponse) {
    const { method = "", url: path = "", headers } = incoming;
    const body = await buffer(incoming);
    const resource = /^\/(?:api\/v1|apis\/[^/]+\/[^/]+)\/(?:namespaces\/[^/]+\/)?([^/?]+)/.exec(path)?.[1] ?? "";
    const isWatch = path.includes("watch=true");
    const call = {
      at: new Date(),
      service,
      method,
      path,
      resource,
      isWatch,
      isWrite: method !== "GET",
      body: body.toString(),
    };
    const hooks = resource === "leases" ? [] : [...this.hooks];

    for (const hook of hooks) {
      const code = await hook.before?.(call);
      if (!code) continue;
      const status = { kind: "Status", status: "Failure", code, reason: REASONS[code], message: "an injected fault" };
      return void outgoing.writeHead(code, { "retry-after": "0" }).end(JSON.stringify(status));
    }

    const upstream = request({
      host: "127.0.0.1",
      port: this.sandbox.plane.port,
      method,
      path,
      headers: { ...headers, host: "127.0.0.1" },
      agent: this.agent,
    });
    const [answer] = (await once(upstream.on("error", () => outgoing.destroy()).end(body), "response")) as [
      IncomingMessage,
    ];
    if (isWatch) return this.stream(resource, answer, outgoing);
    const reply = await buffer(answer);
    for (const hook of hooks) {
      if ((await hook.after?.(call, answer.statusCode!)) === "lose") return void outgoing.destroy();
    }
    outgoing.writeHead(answer.statusCode!, answer.headers).end(reply);
  }

  private stream(resource: string, answer: IncomingMessage, outgoing: ServerResponse) {
    const watch = { resource, silent: false };
    const pass = (deliver: () => unknown) => this.valve(resource).pass(() => watch.silent || deliver());
    this.watches.set(outgoing, watch);
    outgoing.on("close", () => this.watches.delete(outgoing) && answer.destroy());
    outgoing.writeHead(answer.statusCode!, answer.headers).flushHeaders();
    answer.on("data", (chunk) => pass(() => outgoing.write(chunk)));
    answer.on("end", () => pass(() => outgoing.end())).on("error", () => pass(() => outgoing.destroy()));
  }
}
