import http from "node:http";
import { type Kube, readAll, sendJson } from "@remuda/core/kube";
import { messageOf, type Pod, parseJson } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { z } from "zod";
import { type RaySettings, raySettings } from "../settings.ts";
import { excerpt } from "./answers.ts";
import { LongAnswers, readStart } from "./long-answers.ts";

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
  private readonly longAnswers = new LongAnswers();

  constructor(
    @inject(tokens.kube) private readonly kube: Kube,
    @inject(tokens.fence) private readonly fence: () => void,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  /** A GET with a long answer is sent again when its turn comes. Of a write's answer, only the start is kept. */
  async send(destination: Destination, call: Call): Promise<Answer> {
    const response = await this.open(destination, call);
    const { text, isWhole } = await readStart(response).catch(asRayFailure);
    if (isWhole || call.method !== "GET") return this.checked(response, text);
    return this.longAnswers.inTurn(async () => {
      const again = await this.open(destination, call);
      return this.checked(again, await readAll(again, LONGEST_ANSWER).catch(asRayFailure));
    }, call.signal);
  }

  private async open({ pod, port, host }: Destination, call: Call): Promise<http.IncomingMessage> {
    const route = this.settings.RAY_DASHBOARD_ROUTE;
    if (route === "service" && host) return this.direct(host, port, call);
    if (!pod?.status?.podIP) throw new Error("there is no running head pod");
    if (route !== "apiserver") return this.direct(pod.status.podIP, port, call);

    const { namespace, name } = pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}:${port}/proxy${call.path}`;
    return this.kube.transport.send({ ...call, path });
  }

  private checked({ statusCode: code = 0 }: http.IncomingMessage, text: string): Answer {
    const failure = this.settings.RAY_DASHBOARD_ROUTE === "apiserver" && code >= 400 && parseJson(apiServerError, text);
    if (failure) throw new Error(excerpt(failure.message));
    return { code, text };
  }

  private direct(host: string, port: number, { body, timeoutMs, ...call }: Call): Promise<http.IncomingMessage> {
    if (call.method !== "GET") this.fence();
    return sendJson({ ...call, host, port, agent: this.agent }, body, timeoutMs);
  }
}

/** A broken answer from Ray says nothing about the API server, so it must not count as transient. */
function asRayFailure(error: Error): never {
  throw new Error(`the answer could not be read: ${messageOf(error.cause ?? error)}`, { cause: error });
}

/** Tells the API server's own 404, for a pod that has gone, from Ray's 404 for an unknown job. */
const apiServerError = z.object({ kind: z.literal("Status"), message: z.coerce.string() });
