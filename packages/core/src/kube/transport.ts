import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { messageOf } from "../resources/index.ts";
import type { Credentials } from "./credentials.ts";
import { ApiError, Unreachable } from "./errors.ts";

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string> | undefined;
  body?: unknown;
  /** The limit on the whole exchange, reading the body included. */
  timeoutMs?: number;
  signal?: AbortSignal | undefined;
}

export interface TransportOptions {
  /** The field manager and user agent. */
  name: string;
  /** Runs before each write is sent, and stops it by throwing. */
  fence?: () => void;
  onResponse?: (method: string, code: number) => void;
}

const TIMEOUT_MS = 30_000;
const THROTTLED_TRIES = 4;

/** Plain JSON to and from the API server, over pooled connections. */
export class Transport {
  constructor(
    readonly credentials: Credentials,
    readonly options: TransportOptions,
  ) {}

  /** The same connections under other rules. */
  with(options: Partial<TransportOptions>): Transport {
    return new Transport(this.credentials, { ...this.options, ...options });
  }

  async json(request: Request): Promise<unknown> {
    const text = await this.text(request);
    try {
      return JSON.parse(text);
    } catch {
      throw new Unreachable(`${request.method} ${request.path}: the answer is not JSON`);
    }
  }

  async text(request: Request): Promise<string> {
    return readAll(await this.open(request));
  }

  /** The response of a request that succeeded, not yet read. Any other answer is thrown as an `ApiError`. */
  async open(request: Request): Promise<http.IncomingMessage> {
    for (let tries = 1; ; tries++) {
      const response = await this.send(request);
      const code = response.statusCode ?? 0;
      if (code < 300) return response;
      const error = toApiError(await readAll(response), code);
      if (code === 401) this.credentials.expire();
      // A throttled request was not carried out, so even a write may be sent again.
      if (code !== 429 || tries === THROTTLED_TRIES) throw error;
      const seconds = Math.min(Number(response.headers["retry-after"] ?? 1) || 0, 10);
      await sleep(seconds * 1000 + Math.random() * 100, undefined, { signal: request.signal });
    }
  }

  /** The response, whatever its status. */
  async send({
    method,
    path,
    query,
    headers,
    body,
    timeoutMs = TIMEOUT_MS,
    signal,
  }: Request): Promise<http.IncomingMessage> {
    const { server } = this.credentials;
    const connection = await this.credentials.connection();
    if (method !== "GET") this.options.fence?.();
    const payload = body === undefined ? undefined : Buffer.from(toJson(body));

    return new Promise((resolve, reject) => {
      const request = (server.protocol === "http:" ? http : https).request({
        method,
        host: server.hostname.replace(/^\[|\]$/g, ""),
        port: server.port,
        path: server.pathname.replace(/\/$/, "") + path + queryString(query),
        agent: connection.agent,
        signal,
        headers: {
          accept: "application/json",
          "user-agent": this.options.name,
          ...(payload && { "content-type": "application/json", "content-length": payload.length }),
          ...connection.headers,
          ...headers,
        },
      });
      const deadline = setTimeout(() => request.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
      request.on("close", () => clearTimeout(deadline));
      request.on("error", (cause) =>
        reject(new Unreachable(`${method} ${server.origin}${path}: ${cause.message}`, { cause })),
      );
      request.on("response", (response) => {
        this.options.onResponse?.(method, response.statusCode ?? 0);
        resolve(response);
      });
      request.end(payload);
    });
  }
}

function queryString(query: Request["query"] = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.map(([key, value], i) => `${i ? "&" : "?"}${key}=${encodeURIComponent(String(value))}`).join("");
}

export function readAll(response: http.IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks).toString()));
    response.on("error", (cause) =>
      reject(new Unreachable(`the answer was cut short: ${messageOf(cause)}`, { cause })),
    );
  });
}

const cause = z.object({ reason: z.string().optional(), field: z.string().optional() });
const failure = z.object({
  code: z.number(),
  reason: z.string().default(""),
  message: z.string(),
  details: z.object({ causes: z.array(cause).optional() }).optional(),
});

/** Reads a `Status` object; a proxy may answer with any text instead. */
export function toApiError(text: string, code: number): ApiError {
  try {
    const status = failure.parse(JSON.parse(text));
    return new ApiError(status.code, status.reason, status.message, status.details?.causes);
  } catch {
    return new ApiError(code, "", `HTTP ${code}: ${text.trim().slice(0, 500)}`);
  }
}

/** The API server reads an apply patch as YAML, which folds or refuses some characters that JSON leaves bare. */
function toJson(body: unknown): string {
  return JSON.stringify(body).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
