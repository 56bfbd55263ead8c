import type { IncomingMessage, ServerResponse } from "node:http";
import { unescape } from "node:querystring";
import { pipeline } from "node:stream/promises";
import type { Kube } from "@remuda/core/kube";
import { messageOf, type Pod } from "@remuda/core/resources";
import { newSecret } from "../access/secret.ts";

/** Long enough for a log that Ray streams. */
const TIMEOUT_MS = 3_600_000;
const PASSED_BACK = ["content-type", "content-length", "content-encoding", "content-disposition"];

/**
 * Serves Ray's dashboards, for reading, through the API server's proxy. A dashboard's pages are its users' code, so each
 * has an origin of its own, `<secret>.localhost`. Only a signed-in page learns that name.
 */
export class RayDashboards {
  /** By hostname, the path at which the API server proxies to the head. */
  private readonly paths = new Map<string, string>();

  constructor(private readonly kube: Kube) {}

  hostnameFor({ metadata: { namespace, name } }: Pod, port: number): string {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}:${port}/proxy`;
    const hostname = [...this.paths].find(([, each]) => each === path)?.[0] ?? `${newSecret()}.localhost`;
    this.paths.set(hostname, path);
    return hostname;
  }

  /** False if the request is for no dashboard. */
  serve(request: IncomingMessage, response: ServerResponse): boolean {
    const path = this.paths.get(request.headers.host?.replace(/:\d+$/, "") ?? "");
    if (!path) return false;
    this.forward(path, request, response).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else refuse(response, 502, `Ray's dashboard cannot be reached: ${messageOf(error)}`);
    });
    return true;
  }

  private async forward(path: string, { method, url = "/" }: IncomingMessage, response: ServerResponse): Promise<void> {
    if (method !== "GET") return refuse(response, 405, "Through the console, Ray's dashboard can only be read.");
    // The request carries the user's credentials, so it must not reach any other path of the API server.
    const segments = unescape(url.replace(/\?.*/s, "")).split(/[/\\]/);
    if (!url.startsWith("/") || segments.includes("..")) return refuse(response, 400, "The path leaves the dashboard.");

    const answer = await this.kube.transport.send({
      method,
      path: path + url,
      headers: { accept: "*/*" },
      timeoutMs: TIMEOUT_MS,
    });
    const passed = PASSED_BACK.flatMap((name) => (answer.headers[name] ? [[name, answer.headers[name]]] : []));
    const location = answer.headers.location?.split(path)[1];
    response.writeHead(answer.statusCode ?? 502, {
      ...Object.fromEntries(passed),
      ...(location && { location }),
      "referrer-policy": "no-referrer",
    });
    await pipeline(answer, response);
  }
}

function refuse(response: ServerResponse, code: number, message: string): void {
  response
    .writeHead(code, { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" })
    .end(`${message}\n`);
}
