import type { Controller, Factory } from "@remuda/core/controller";
import {
  EndpointSlice,
  isDeleting,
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
import { clusterOfPod, ownerOf } from "../owned-cluster.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { followServe, type ServeReport, unanswered } from "./applications.ts";
import { acceptedConfig, type ServeConfig } from "./config.ts";
import { configAt } from "./incremental/capacity.ts";
import type { Backend } from "./incremental/gateway.ts";
import type { Share } from "./incremental/shares.ts";
import { type ServeCluster, storedServeStatus } from "./status.ts";

const BY_SERVICE = "service";
const SLICE_OF = "kubernetes.io/service-name";
/** A head is often the only endpoint, so one slow answer must not take it out. */
const MISSES_TO_DROP = 2;

/** A cluster to follow, and the config that it should have. Without one, it is given none. */
export interface Followed {
  name: string | undefined;
  cluster: RayCluster | undefined;
  config?: ServeConfig | undefined;
  /** Under the incremental strategy, its capacity scales that config. */
  share?: Share | undefined;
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
    const everyMs = settings.RAY_SERVE_POLL_INTERVAL * 1000;
    const failure = (detail: string): ServeReport => ({ problem: unanswered(detail) });
    this.applications = new Poller(owners, { name: "applications", everyMs, failure });
    this.proxies = new Poller(owners, { name: "proxies", everyMs, failure: (): boolean | undefined => undefined });

    this.slices.cache.addIndexer(BY_SERVICE, ({ metadata: { namespace, labels } }) => [
      labels?.[SLICE_OF] && keyOf({ namespace, name: labels[SLICE_OF] }),
    ]);
    owners.watches(this.slices, ({ metadata: { namespace, labels } }) => {
      const service = this.services.cache.get({ namespace, name: labels?.[SLICE_OF] ?? "" });
      const backend = service?.spec.selector?.[SERVE] && service.metadata.labels?.[CLUSTER];
      return ownerOf(
        owners.kind,
        (backend && factory.ray.rayCluster.cache.get({ namespace, name: backend })) || service,
      );
    });
    owners.watches(this.pods, (pod) =>
      pod.metadata.labels?.[SERVE] ? ownerOf(owners.kind, clusterOfPod(factory.ray.rayCluster, pod)) : [],
    );
  }

  /** Polls these clusters and no others, keeps each head's serve label up to date, and gives the latest reports. */
  async follow(service: RayService, followed: readonly Followed[]): Promise<(ServeCluster | undefined)[]> {
    const all = followed.map((each) => ({ ...each, config: configAt(each.config, each.share?.capacity) }));
    const excluded = service.spec.excludeHeadPodFromServeSvc;
    const heads = all.map(({ cluster }) => cluster && this.heads.of(cluster));
    const servePolls = all.map((each, index) => this.servePoll(service, each, heads[index]));
    const proxyPolls = excluded ? [] : all.map(({ cluster }, index) => this.proxyPoll(cluster, heads[index]));
    const reports = this.applications.keep(service.metadata, servePolls);
    const serving = this.proxies.keep(service.metadata, proxyPolls);
    await Promise.all(heads.map((head, index) => this.label(head, excluded ? false : serving[index])));
    return all.map(({ name, ...rest }, index) => (name ? { name, ...rest, report: reports[index] } : undefined));
  }

  /** The Service that takes requests, whatever it has been named. */
  private serveService(service: RayService): Service | undefined {
    return this.services.cache.ownedBy(service).find(({ spec }) => spec.selector?.[SERVE] !== undefined);
  }

  /** The name of the cluster that requests go to now. */
  selected(service: RayService): string | undefined {
    return this.serveService(service)?.spec.selector?.[CLUSTER];
  }

  /** The ready pods behind the serve Service, and behind those of the route's `backends` that get requests. */
  endpoints(service: RayService, backends: readonly Backend[] = []): number {
    const { namespace } = service.metadata;
    const names = [
      this.serveService(service)?.metadata.name ?? [],
      backends.flatMap(({ name, weight }) => (weight > 0 ? name : [])),
    ].flat();
    const slices = names.flatMap((name) => this.slices.cache.getByIndex(BY_SERVICE, keyOf({ namespace, name })));
    const ready = slices.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions?.ready);
    // A pod with two address families is in two slices.
    return new Set(ready.map(({ targetRef }) => targetRef?.uid ?? targetRef?.name)).size;
  }

  /** Whether a Service that selected this cluster would have somewhere to send a request. */
  hasEndpoint(cluster: RayCluster): boolean {
    return this.pods.cache.ownedBy(cluster).some((pod) => pod.metadata.labels?.[SERVE] === "true" && isPodReady(pod));
  }

  private servePoll(
    service: RayService,
    { cluster, config, share }: Followed,
    head?: Pod,
  ): Poll<ServeReport> | undefined {
    if (!cluster || !head || !isPodReady(head)) return undefined;
    const stored = storedServeStatus(service, cluster.metadata.name);
    return {
      id: `${head.metadata.uid}/${config?.hash}`,
      start: (signal) =>
        followServe(
          this.dashboards.of(cluster, signal),
          config,
          stored?.serveConfigHash,
          configAt(acceptedConfig(stored), share?.capacity),
        ),
    };
  }

  /** Reports whether the head's Serve proxy takes requests, and undefined after a first miss. */
  private proxyPoll(cluster: RayCluster | undefined, head?: Pod): Poll<boolean | undefined> | undefined {
    if (!cluster || !head || !isPodReady(head)) return undefined;
    let misses = 0;
    const check = async (signal: AbortSignal): Promise<boolean | undefined> => {
      misses = (await this.dashboards.headServes(cluster, signal)) ? 0 : misses + 1;
      return misses === 0 || (misses < MISSES_TO_DROP ? undefined : false);
    };
    return { id: head.metadata.uid, start: (signal) => () => check(signal) };
  }

  private async label(head: Pod | undefined, serves: boolean | undefined): Promise<void> {
    if (!head || isDeleting(head) || serves === undefined || head.metadata.labels?.[SERVE] === String(serves)) return;
    const { metadata } = head;
    await this.pods.client.patchIfUnchanged(metadata, { metadata: { labels: { [SERVE]: String(serves) } } });
  }
}
