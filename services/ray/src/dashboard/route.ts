import http from "node:http";
import { type Kube, readAll, sendJson } from "@remuda/core/kube";
import { messageOf, type Pod, parseJson } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { z } from "zod";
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
    const failure = answer.code >= 400 && parseJson(apiServerError, answer.text);
    if (failure) throw new Error(failure.message);
    return answer;
  }

  private direct(host: string, port: number, { body, timeoutMs, ...call }: Call): Promise<http.IncomingMessage> {
    if (call.method !== "GET") this.fence();
    return sendJson({ ...call, host, port, agent: this.agent }, body, timeoutMs);
  }
}

async function read(response: http.IncomingMessage): Promise<Answer> {
  return { code: response.statusCode ?? 0, text: await readAll(response, LONGEST_ANSWER).catch(asRayFailure) };
}

/** A broken answer from Ray says nothing about the API server, so it must not count as transient. */
function asRayFailure(error: Error): never {
  throw new Error(`the answer could not be read: ${messageOf(error.cause)}`, { cause: error });
}

/** Tells the API server's own 404, for a pod that has gone, from Ray's 404 for an unknown job. */
const apiServerError = z.object({ kind: z.literal("Status"), message: z.coerce.string() });
