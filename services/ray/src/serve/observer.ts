import type { Controller, Factory } from "@remuda/core/controller";
import {
  controllerOf,
  EndpointSlice,
  isDeleting,
  isKind,
  keyOf,
  Pod,
  type RayCluster,
  type RayService,
  Service,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import { isPodReady } from "@remuda/core/workload";
import { Heads } from "../cluster/heads.ts";
import { Dashboards } from "../dashboard/dashboards.ts";
import { type Poll, Poller } from "../dashboard/poller.ts";
import { CLUSTER, SERVE } from "../names.ts";
import { ownerOfPod } from "../owned-cluster.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { followServe, type ServeReport, unanswered } from "./applications.ts";
import { storedServeStatus } from "./status.ts";
import type { ServeConfig } from "./validate.ts";

const BY_SERVICE = "service";
const SLICE_OF = "kubernetes.io/service-name";
/** A head is often the only endpoint, so one slow answer must not take it out. */
const MISSES_TO_DROP = 2;

/** A cluster to follow, and the config that it should have. Without one, it keeps what it has. */
export interface Followed {
  cluster: RayCluster | undefined;
  config: ServeConfig | undefined;
}

/** Knows what a RayService's clusters and Services are doing. */
@injectable()
export class ServeObserver {
  private readonly applications: Poller<RayService, ServeReport>;
  private readonly proxies: Poller<RayService, boolean | undefined>;

  constructor(
    @inject(tokens.factory) factory: Factory,
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @injectController(Service) private readonly services: Controller<Service>,
    @injectController(EndpointSlice) private readonly slices: Controller<EndpointSlice>,
    @inject(Heads) private readonly heads: Heads,
    @inject(Dashboards) private readonly dashboards: Dashboards,
    @inject(raySettings) settings: RaySettings,
  ) {
    const owners = factory.ray.rayService;
    const clusters = factory.ray.rayCluster;
    const everyMs = settings.RAY_SERVE_POLL_INTERVAL * 1000;
    this.applications = new Poller(owners, {
      name: "applications",
      everyMs,
      failure: (detail): ServeReport => ({ problem: unanswered(detail) }),
    });
    this.proxies = new Poller(owners, { name: "proxies", everyMs, failure: (): boolean | undefined => undefined });

    this.slices.cache.addIndexer(BY_SERVICE, ({ metadata: { namespace, labels } }) => [
      labels?.[SLICE_OF] && keyOf({ namespace, name: labels[SLICE_OF] }),
    ]);
    owners.watches(this.slices, ({ metadata: { namespace, labels } }) => {
      const service = this.services.cache.get({ namespace, name: labels?.[SLICE_OF] ?? "" });
      const owner = service && controllerOf(service);
      return owner && isKind(owners.kind, owner) ? [{ namespace, name: owner.name }] : [];
    });
    owners.watches(this.pods, (pod) => (pod.metadata.labels?.[SERVE] ? ownerOfPod(owners, clusters, pod) : []));
  }

  /** Follows these clusters and no others, gives the latest report of each, and keeps each head's serve label true. */
  async follow(service: RayService, all: readonly Followed[]): Promise<(ServeReport | undefined)[]> {
    const heads = all.map(({ cluster }) => cluster && this.heads.of(cluster));
    const polls = <Report>(
      poll: (cluster: RayCluster, config: ServeConfig | undefined, head: string) => Poll<Report> | undefined,
    ) =>
      all.map(({ cluster, config }, index) => {
        const head = heads[index];
        return cluster && head && isPodReady(head) ? poll(cluster, config, head.metadata.uid) : undefined;
      });
    const excluded = service.spec.excludeHeadPodFromServeSvc;
    const reports = this.applications.keep(
      service.metadata,
      polls((cluster, config, head) => ({
        id: `${head}/${config?.hash}`,
        start: (signal) =>
          followServe(
            this.dashboards.of(cluster, signal),
            config,
            storedServeStatus(service, cluster.metadata.name)?.serveConfigHash,
          ),
      })),
    );
    const serving = this.proxies.keep(
      service.metadata,
      polls((cluster, _, head) =>
        excluded ? undefined : { id: head, start: (signal) => this.proxyLook(cluster, signal) },
      ),
    );
    await Promise.all(heads.map((head, index) => this.label(head, excluded ? false : serving[index])));
    return reports;
  }

  /** The Service that takes requests, whatever it has been named. */
  serveService(service: RayService): Service | undefined {
    return this.services.cache.ownedBy(service).find(({ spec }) => spec.selector?.[SERVE] !== undefined);
  }

  /** The name of the cluster that requests go to now. */
  selected(service: RayService): string | undefined {
    return this.serveService(service)?.spec.selector?.[CLUSTER];
  }

  endpoints(service: RayService): number {
    const serve = this.serveService(service);
    const slices = serve ? this.slices.cache.getByIndex(BY_SERVICE, keyOf(serve.metadata)) : [];
    const ready = slices.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions?.ready);
    // A pod with two address families is in two slices.
    return new Set(ready.map(({ targetRef }) => targetRef?.uid ?? targetRef?.name)).size;
  }

  /** Whether a Service that selected this cluster would have somewhere to send a request. */
  hasEndpoint(cluster: RayCluster): boolean {
    return this.pods.cache.ownedBy(cluster).some((pod) => pod.metadata.labels?.[SERVE] === "true" && isPodReady(pod));
  }

  private proxyLook(cluster: RayCluster, signal: AbortSignal): () => Promise<boolean | undefined> {
    let misses = 0;
    return async () => {
      misses = (await this.dashboards.headServes(cluster, signal)) ? 0 : misses + 1;
      return misses === 0 || (misses < MISSES_TO_DROP ? undefined : false);
    };
  }

  private async label(head: Pod | undefined, serves: boolean | undefined): Promise<void> {
    if (!head || isDeleting(head) || serves === undefined || head.metadata.labels?.[SERVE] === String(serves)) return;
    const { metadata } = head;
    await this.pods.client.patchIfUnchanged(metadata, { metadata: { labels: { [SERVE]: String(serves) } } });
  }
}
