import http from "node:http";
import type { Kube } from "@remuda/core/kube";
import { isRecord, messageOf, type Pod } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type RaySettings, raySettings } from "../settings.ts";

export interface Destination {
  pod: Pod | undefined;
  port: number;
  /** The name of a Service that leads to the pod, if it may be reached so. */
  host?: string;
}

export interface Call {
  method: "GET" | "POST" | "PUT";
  path: string;
  headers?: Record<string, string>;
  body?: unknown;
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

export interface Answer {
  code: number;
  text: string;
}

const LONGEST_ANSWER = 16 * 1024 * 1024;

/** Carries HTTP to a Ray pod by the configured route. It throws unless the answer is the pod's own. */
@injectable()
export class Route {
  private readonly agent = new http.Agent({ keepAlive: true, timeout: 10_000 });

  constructor(
    @inject(tokens.kube) private readonly kube: Kube,
    @inject(tokens.fence) private readonly fence: () => void,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  async send({ pod, port, host }: Destination, call: Call): Promise<Answer> {
    const route = this.settings.RAY_DASHBOARD_ROUTE;
    if (route === "service" && host) return read(await this.direct(host, port, call));
    if (!pod?.status?.podIP) throw new Error("there is no running head pod");
    if (route !== "apiserver") return read(await this.direct(pod.status.podIP, port, call));

    const { namespace, name } = pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}:${port}/proxy${call.path}`;
    const answer = await read(await this.kube.transport.send({ ...call, path }));
    const failure = answer.code >= 400 ? apiServerError(answer.text) : undefined;
    if (failure !== undefined) throw new Error(failure);
    return answer;
  }

  private direct(
    host: string,
    port: number,
    { method, path, headers, body, timeoutMs, signal }: Call,
  ): Promise<http.IncomingMessage> {
    if (method !== "GET") this.fence();
    const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    const described = payload && { "content-type": "application/json", "content-length": payload.length };
    return new Promise((resolve, reject) => {
      const request = http.request({
        host,
        port,
        method,
        path,
        agent: this.agent,
        signal,
        headers: { ...described, ...headers },
      });
      const deadline = setTimeout(() => request.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
      request.on("close", () => clearTimeout(deadline));
      request.on("error", reject).on("response", resolve).end(payload);
    });
  }
}

async function read(response: http.IncomingMessage): Promise<Answer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > LONGEST_ANSWER) throw new Error(`it is longer than ${LONGEST_ANSWER} bytes`);
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new Error(`the answer could not be read: ${messageOf(cause)}`, { cause });
  }
  return { code: response.statusCode ?? 0, text: Buffer.concat(chunks).toString() };
}

/** The API server's own 404, for a pod that has gone, must not pass for Ray's. */
function apiServerError(text: string): string | undefined {
  try {
    const body: unknown = JSON.parse(text);
    return isRecord(body) && body.kind === "Status" ? String(body.message) : undefined;
  } catch {
    return undefined;
  }
}
