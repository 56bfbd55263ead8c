import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { join } from "node:path";
import { Kube, type Log, readAll, untilAborted } from "@remuda/core/kube";
import { keyOf, messageOf } from "@remuda/core/resources";
import { BadSettings, type CommonSettings, inject, injectable, tokens } from "@remuda/core/service";
import type { Settings } from "../settings.ts";
import type { ProgressEndpoint } from "./endpoint.ts";
import { jobOfPath, mayReport, type Reply, storeReport } from "./reports.ts";

const LARGEST_BODY = 64 * 1024;
const REQUEST_MS = 10_000;
/** Each request costs the API server two, and any pod can send one. */
const MOST_AT_ONCE = 64;

/** Takes progress reports from TrainJobs' pods over HTTPS. Every replica answers. */
@injectable()
export class ProgressServer {
  private answering = 0;
  /** The jobs whose report is being stored. */
  private readonly storing = new Set<string>();

  constructor(
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.signal) private readonly stopping: AbortSignal,
    @inject(tokens.settings) private readonly common: CommonSettings,
  ) {}

  /** Starts listening if the settings ask for it, and says what the pods must be told. */
  start(settings: Settings): ProgressEndpoint | undefined {
    const { TRAINJOB_PROGRESS_URL: url, TRAINJOB_PROGRESS_PORT: port, TRAINJOB_PROGRESS_TLS_DIR: folder } = settings;
    if (!url) return undefined;
    const [cert, key, authority = ""] = ["tls.crt", "tls.key", "ca.crt"].map((file) => readPem(folder, file));
    // The service's own connection refuses writes on a standby.
    const kube = Kube.connect({ kubeconfig: this.common.KUBECONFIG }, { name: "remuda-training" });
    const server = createServer({ cert, key, requestTimeout: REQUEST_MS }, (request, response) => {
      void this.respond(kube, request, response);
    });
    server.listen({ port, host: this.common.HTTP_HOST });
    void untilAborted(this.stopping).then(() => {
      server.close().closeAllConnections();
      kube.close();
    });
    return { url: new URL(url).origin, authority };
  }

  private async respond(kube: Kube, request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.answering++;
    const { code, message } = await this.replyTo(kube, request).catch((error: unknown): Reply => {
      this.log.warn({ err: error }, "could not take a progress report");
      return { code: 503, message: "the report could not be stored; send the next one as usual" };
    });
    this.answering--;
    const status = { apiVersion: "v1", kind: "Status", status: code === 200 ? "Success" : "Failure", code, message };
    response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(status));
  }

  private async replyTo(kube: Kube, request: IncomingMessage): Promise<Reply> {
    const job = jobOfPath(request.url);
    if (!job || request.method !== "POST")
      return { code: 404, message: "POST to the address in KUBEFLOW_TRAINER_SERVER_URL" };
    if (this.answering > MOST_AT_ONCE) return { code: 429, message: "too many reports at once" };
    const [, token] = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "") ?? [];
    if (!token || !(await mayReport(kube, job, token))) {
      return { code: 403, message: `the token is not for the progress of TrainJob ${keyOf(job)}` };
    }
    if (Number(request.headers["content-length"]) > LARGEST_BODY) {
      return { code: 413, message: `a report may have ${LARGEST_BODY} bytes` };
    }
    const body = await readAll(request, LARGEST_BODY);
    if (this.storing.has(keyOf(job))) return { code: 429, message: "another report of this job is being stored" };
    this.storing.add(keyOf(job));
    return storeReport(kube, job, body).finally(() => this.storing.delete(keyOf(job)));
  }
}

function readPem(folder: string, file: string): string {
  try {
    return readFileSync(join(folder, file), "utf8");
  } catch (error) {
    throw new BadSettings(`TRAINJOB_PROGRESS_TLS_DIR: must hold tls.crt, tls.key and ca.crt: ${messageOf(error)}`);
  }
}
