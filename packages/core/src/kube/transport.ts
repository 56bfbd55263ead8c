import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { escapeUnicode, messageOf, parseJson } from "../resources/index.ts";
import type { Credentials } from "./credentials.ts";
import { ApiError, Unreachable } from "./errors.ts";

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string> | undefined;
  /** Those that are sent once for each value, such as `Impersonate-Group`. */
  repeatedHeaders?: Record<string, string[]> | undefined;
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
/** The API server reads an apply patch as YAML, which folds or refuses these characters that JSON leaves bare. */
const NOT_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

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
  async send(request: Request): Promise<http.IncomingMessage> {
    const { method, path, query, headers, body, timeoutMs = TIMEOUT_MS, signal } = request;
    const { server } = this.credentials;
    const connection = await this.credentials.connection();
    if (method !== "GET") this.options.fence?.();
    const options = {
      protocol: server.protocol,
      method,
      host: server.hostname.replace(/^\[|\]$/g, ""),
      port: server.port,
      path: server.pathname.replace(/\/$/, "") + path + queryString(query),
      agent: connection.agent,
      signal,
      headers: {
        accept: "application/json",
        "user-agent": this.options.name,
        ...connection.headers,
        ...connection.repeatedHeaders,
        ...headers,
        ...request.repeatedHeaders,
      },
    };
    const response = await sendJson(options, body, timeoutMs).catch((cause: unknown) => {
      throw new Unreachable(`${method} ${server.origin}${path}: ${messageOf(cause)}`, { cause });
    });
    this.options.onResponse?.(method, response.statusCode ?? 0);
    return response;
  }
}

function queryString(query: Request["query"] = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.map(([key, value], i) => `${i ? "&" : "?"}${key}=${encodeURIComponent(String(value))}`).join("");
}

/** One HTTP request. The time limit is on the whole exchange, reading the response's body included. */
export function sendJson(
  options: Omit<http.RequestOptions, "headers"> & { headers?: Record<string, string | string[]> | undefined },
  body: unknown,
  timeoutMs: number,
): Promise<http.IncomingMessage> {
  const payload = body === undefined ? undefined : Buffer.from(escapeUnicode(JSON.stringify(body), NOT_IN_YAML));
  const described = payload && { "content-type": "application/json", "content-length": payload.length };
  return new Promise((resolve, reject) => {
    const headers = { ...described, ...options.headers };
    const request = (options.protocol === "https:" ? https : http).request({ ...options, headers });
    const deadline = setTimeout(() => request.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    request.on("close", () => clearTimeout(deadline));
    request.on("error", reject).on("response", resolve).end(payload);
  });
}

export function readAll(message: http.IncomingMessage, mostBytes = Infinity): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    message.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > mostBytes) message.destroy(new Error(`it is longer than ${mostBytes} bytes`));
      else chunks.push(chunk);
    });
    message.on("end", () => resolve(Buffer.concat(chunks).toString()));
    message.on("error", (cause) => reject(new Unreachable(`the answer was cut short: ${cause.message}`, { cause })));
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
  const status = parseJson(failure, text);
  if (!status) return new ApiError(code, "", `HTTP ${code}: ${text.trim().slice(0, 500)}`);
  return new ApiError(status.code, status.reason, status.message, status.details?.causes);
}
