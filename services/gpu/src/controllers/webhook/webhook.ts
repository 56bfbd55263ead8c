import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { type Factory, LoopTimer } from "@remuda/core/controller";
import { keepRunning, type Log, pause, readAll, untilAborted } from "@remuda/core/kube";
import { containsJson, hashJson, type Ref, Secret, sameJson } from "@remuda/core/resources";
import { type CommonSettings, inject, injectable, type Readiness, tokens } from "@remuda/core/service";
import { isHamiNode } from "../../devices/hami/index.ts";
import { type Settings, settingsToken } from "../../settings.ts";
import { isGood, issue } from "./certificate.ts";
import { PodAdmission } from "./pod-admission.ts";
import { WebhookConfiguration, webhooksFor } from "./registration.ts";
import { admissionReview, answer } from "./review.ts";
import { recordSubmitter } from "./submitter.ts";

const WRITTEN = "remuda.dev/webhooks-digest";
const RECHECK_MS = 30_000;
const AWAIT_MS = 250;
const LINGER_MS = 1000;
/** Longer than the API server keeps an idle connection. If we closed one first, a request that it had just sent would fail. */
const KEEP_ALIVE_MS = 120_000;
/** Twice what the API server accepts for one object. */
const LARGEST_BODY = 6 * 2 ** 20;

const decode = (base64 = ""): string => Buffer.from(base64, "base64").toString();
const encode = (text: string): string => Buffer.from(text).toString("base64");

/** Gates the GPU pods that no workload has booked. Every replica answers; the leader keeps the certificate and registration. */
@injectable()
export class Webhook {
  private serving: string | undefined;
  private hasSynced = false;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.readiness) private readonly readiness: Readiness,
    @inject(tokens.signal) private readonly stopping: AbortSignal,
    @inject(tokens.settings) private readonly common: CommonSettings,
    @inject(settingsToken) private readonly settings: Settings,
    @inject(PodAdmission) private readonly admission: PodAdmission,
  ) {}

  register(name: string): void {
    const ref = { namespace: this.common.POD_NAMESPACE, name };
    const server = createServer((request, response) => void this.respond(request, response));
    server.keepAliveTimeout = KEEP_ALIVE_MS;
    server.listen({ port: this.settings.GPU_WEBHOOK_PORT, host: this.common.HTTP_HOST });
    // It goes on answering while the service stops, since the API server may not yet know to ask another replica.
    void untilAborted(this.stopping).then(() => setTimeout(() => server.close(), LINGER_MS).unref());
    this.readiness.add(() => (this.serving ? [] : [`the certificate in Secret ${name}`]));

    void keepRunning("loading the webhook's certificate", this.log, this.stopping, async (signal) => {
      const { data } = (await this.factory.kube.client(Secret).get(ref)) ?? {};
      const cert = decode(data?.["tls.crt"]);
      if (cert && cert !== this.serving) {
        server.setSecureContext({ cert, key: decode(data?.["tls.key"]) });
        this.serving = cert;
      }
      await pause(isGood(cert, this.hostOf(ref), new Date()) ? RECHECK_MS : AWAIT_MS, signal);
    });

    const timer = new LoopTimer();
    const { core, gpu } = this.factory;
    gpu.gpuQueue.cache.listen((before, after) => {
      if (!sameJson(before?.spec.namespaces, after?.spec.namespaces)) timer.fire();
    });
    core.node.cache.listen((before, after) => {
      if (Boolean(before && isHamiNode(before)) !== Boolean(after && isHamiNode(after))) timer.fire();
    });
    this.factory.whileActive("registering the webhook", async (signal) => {
      while (!signal.aborted) {
        timer.reset();
        await this.announce(ref, await this.provide(ref));
        await timer.wait(Date.now() + RECHECK_MS, signal);
      }
    });
  }

  private hostOf({ namespace, name }: Ref): string {
    const url = this.settings.GPU_WEBHOOK_URL;
    return url ? new URL(url).hostname.replace(/^\[|\]$/g, "") : `${name}.${namespace}.svc`;
  }

  /** Gives the certificates to trust: the present one, and the one before it, which a replica may still be serving. */
  private async provide(ref: Ref): Promise<string> {
    const secrets = this.factory.kube.client(Secret);
    const secret = await secrets.get(ref);
    if (!secret) throw new Error(`Secret ${ref.name} does not exist in ${ref.namespace}; create it empty`);
    const present = decode(secret.data?.["tls.crt"]);
    if (isGood(present, this.hostOf(ref), new Date())) return secret.data?.["ca.crt"] ?? encode(present);
    const { cert, key } = await issue(this.hostOf(ref), new Date());
    const data = { "tls.crt": encode(cert), "tls.key": encode(key), "ca.crt": encode(cert + present) };
    await secrets.patchIfUnchanged(secret.metadata, { data });
    return data["ca.crt"];
  }

  /** The configuration is never created here, so that it goes when the chart that made it is uninstalled. */
  private async announce({ namespace = "", name }: Ref, caBundle: string): Promise<void> {
    const configurations = this.factory.kube.client(WebhookConfiguration);
    const existing = await configurations.get({ name });
    if (!existing) throw new Error(`MutatingWebhookConfiguration ${name} does not exist; create it empty`);
    const url = this.settings.GPU_WEBHOOK_URL;
    const scope = {
      served: this.common.NAMESPACES,
      queues: this.factory.gpu.gpuQueue.cache.listValid(),
      hasHamiNodes: this.factory.core.node.cache.list().some(isHamiNode),
    };
    const webhooks = webhooksFor(url ? { url } : { service: { namespace, name } }, caBundle, scope);
    // Without the digest, a selector that has been emptied would count as contained in the stored one.
    const annotations = { [WRITTEN]: hashJson(webhooks, 16) };
    const wanted = { metadata: { annotations }, webhooks };
    if (!containsJson(existing, wanted)) await configurations.patchIfUnchanged(existing.metadata, wanted);
  }

  private async respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const body = await readAll(request, LARGEST_BODY);
      const review = admissionReview.parse(JSON.parse(body)).request;
      // Before the caches are filled, every namespace would seem to have no queue.
      if (this.factory.unsynced.length > 0 && !this.hasSynced) return void response.writeHead(503).end();
      this.hasSynced = true;
      const verdict = recordSubmitter(review) ?? (await this.admission.decide(review));
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer(review, verdict)));
    } catch (error) {
      this.log.warn({ err: error }, "could not answer an admission review");
      response.writeHead(400).end();
    }
  }
}
