import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";
import { messageOf } from "../resources/index.ts";
import { BadSettings, type CommonSettings } from "./settings.ts";

/** What a service still waits for. It is ready when that is nothing. */
export class Readiness {
  private readonly checks: (() => readonly string[])[] = [];

  add(waitingFor: () => readonly string[]): void {
    this.checks.push(waitingFor);
  }

  get waitingFor(): string[] {
    return this.checks.flatMap((check) => check());
  }
}

export async function serveHealth(
  { HTTP_HOST, HTTP_PORT }: Pick<CommonSettings, "HTTP_HOST" | "HTTP_PORT">,
  readiness: Readiness,
  registry: Pick<Registry, "metrics" | "contentType">,
): Promise<Server> {
  async function answer(path: string | undefined): Promise<[code: number, body: string]> {
    if (path === "/healthz") return [200, "ok\n"];
    if (path === "/metrics") return [200, await registry.metrics()];
    if (path !== "/readyz") return [404, "not found\n"];
    const { waitingFor } = readiness;
    return waitingFor.length === 0 ? [200, "ok\n"] : [503, `waiting for ${waitingFor.join(", ")}\n`];
  }

  const server = createServer((request, response) => {
    void answer(request.url?.split("?")[0])
      .catch((error: unknown): [number, string] => [500, `${messageOf(error)}\n`])
      .then(([code, body]) => response.writeHead(code, { "content-type": registry.contentType }).end(body));
  });
  await once(server.listen(HTTP_PORT, HTTP_HOST), "listening").catch((error: unknown) => {
    throw new BadSettings(`HTTP_HOST, HTTP_PORT: ${messageOf(error)}`);
  });
  return server;
}
