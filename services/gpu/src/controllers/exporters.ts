import { EventEmitter } from "node:events";
import type { Factory } from "@remuda/core/controller";
import { inParallel, type Log, pause, readAll, sendJson } from "@remuda/core/kube";
import { isDeleting, keyOf, messageOf, type Pod } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type CardReading, MOST_EXPORTER_BYTES, readExporter } from "../health/exporter.ts";
import { type Settings, settingsToken } from "../settings.ts";

const PORT = 9400;
const TIMEOUT_MS = 5000;
const AT_ONCE = 32;
/** A reading stands for this many failed scrapes, so that one slow answer costs no writes and restarts no idle timer. */
const MOST_MISSED = 3;
/** What the GPU Operator, NVIDIA's chart and GKE call their exporters, in the label `app` or `app.kubernetes.io/name`. */
const NAMES = new Set<string | undefined>(["nvidia-dcgm-exporter", "dcgm-exporter", "gke-managed-dcgm-exporter"]);

/** Scrapes each node's dcgm-exporter, and keeps the last readings in memory. */
@injectable()
export class Exporters {
  private readings = new Map<string, CardReading[]>();
  private readonly rounds = new EventEmitter<{ scraped: [] }>();
  /** By exporter pod, how many scrapes in a row have failed. */
  private failing = new Map<string, number>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(settingsToken) private readonly settings: Settings,
  ) {}

  /** False until this process has led for one round, before which a stored figure is all that is known. */
  hasScraped = false;

  register(): void {
    this.factory.whileActive("scraping exporters", async (signal) => {
      try {
        for (; !signal.aborted; await pause(1000 * this.settings.GPU_SCRAPE_SECONDS, signal))
          await this.scrapeAll(signal);
      } finally {
        this.hasScraped = false;
        this.readings = new Map();
      }
    });
  }

  /** Undefined if the node has no exporter, or that has stopped answering. */
  on(node: string | undefined): readonly CardReading[] | undefined {
    return this.readings.get(node ?? "");
  }

  /** Hears of the end of each round, even of one that found no exporter. */
  onScraped(listener: () => void): void {
    this.rounds.on("scraped", listener);
  }

  /** Only in namespaces that administrators own, since a reading can stop other people's work. */
  private exporterPods(): Pod[] {
    const isExporter = ({ metadata: { labels = {} } }: Pod): boolean =>
      NAMES.has(labels.app) || NAMES.has(labels["app.kubernetes.io/name"]);
    return this.settings.GPU_EXPORTER_NAMESPACES.flatMap((namespace) =>
      this.factory.core.pod.cache.list({ namespace }),
    ).filter((pod) => isExporter(pod) && pod.status?.phase === "Running" && !isDeleting(pod));
  }

  private async scrapeAll(signal: AbortSignal): Promise<void> {
    const readings = new Map<string, CardReading[]>();
    const failing = new Map<string, number>();
    await inParallel(this.exporterPods(), AT_ONCE, async (pod) => {
      const node = pod.spec.nodeName ?? "";
      try {
        readings.set(node, readExporter(await this.fetch(pod)));
      } catch (error) {
        const missed = (this.failing.get(pod.metadata.uid) ?? 0) + 1;
        failing.set(pod.metadata.uid, missed);
        const last = this.readings.get(node);
        if (last && missed <= MOST_MISSED) readings.set(node, last);
        if (missed === 1)
          this.log.warn({ pod: keyOf(pod.metadata), problem: messageOf(error) }, "could not scrape an exporter");
      }
    });
    if (signal.aborted) return;
    Object.assign(this, { readings, failing, hasScraped: true });
    this.rounds.emit("scraped");
  }

  private async fetch({ metadata: { namespace, name }, spec, status }: Pod): Promise<string> {
    const ports = spec.containers
      .flatMap((container) => container.ports ?? [])
      .map(({ containerPort }) => containerPort);
    const port = ports.includes(PORT) ? PORT : (ports[0] ?? PORT);
    const headers = { accept: "text/plain, */*" };
    const proxied = `/api/v1/namespaces/${namespace}/pods/${name}:${port}/proxy/metrics`;
    const response = await (this.settings.GPU_EXPORTER_ROUTE === "apiserver"
      ? this.factory.kube.transport.send({ method: "GET", path: proxied, headers, timeoutMs: TIMEOUT_MS })
      : sendJson({ host: status?.podIP ?? "", port, path: "/metrics", headers, agent: false }, undefined, TIMEOUT_MS));
    const text = await readAll(response, MOST_EXPORTER_BYTES);
    if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${text.slice(0, 200)}`);
    return text;
  }
}
