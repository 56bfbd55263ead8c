import { type Factory, LoopTimer } from "@remuda/core/controller";
import { type Bus, history } from "@remuda/core/events";
import { inParallel, type Log, scoped } from "@remuda/core/kube";
import {
  GpuClaim,
  GpuDevice,
  GpuQueue,
  Job,
  type Kind,
  type KubeObject,
  Namespace,
  Pod,
  queueFor,
  sameJson,
  timestamp,
  workloadKinds,
} from "@remuda/core/resources";
import type { Registry } from "@remuda/core/service";
import { type CommonSettings, inject, injectable, tokens } from "@remuda/core/service";
import { gpusOf } from "@remuda/core/workload";
import { onceInstalled, whenever } from "../records/pacing.ts";
import { REPLAY_MS } from "../records/pages.ts";
import { type GcSettings, gcSettings } from "../settings.ts";
import { type Cached, cachedView } from "../views.ts";
import { Book } from "./book.ts";
import { type Holding, holdingsOf, lastClaims, payerOf } from "./holdings.ts";
import { type Loss, lossOfClaim, lossOfJob, lossOfWorkload } from "./losses.ts";
import { UsageMetrics } from "./metrics.ts";
import { Missed, missedLosses, type Present } from "./missed.ts";
import { UsageStore } from "./store.ts";

/** Periods are in whole seconds. */
const OBSERVE_MS = 200;
/** The longest that a change takes to reach the caches, since they pause the service when they are further behind. */
const LAG_MS = 30_000;
const RETRY_MS = 10_000;

/** Records who holds which cards, from the caches. It writes when a period begins or ends, and never while nothing changes. */
@injectable()
export class UsageRecorder {
  private readonly cached: Cached;
  private readonly store: UsageStore;
  private readonly observing = new LoopTimer();
  private readonly writing = new LoopTimer();
  private readonly metrics: UsageMetrics;
  private changed = new Set<string>();
  private books = new Map<string, Book>();
  /** By namespace. */
  private readonly claimsOfPods = new Map<string, Map<string, string>>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.settings) private readonly common: CommonSettings,
    @inject(gcSettings) private readonly settings: GcSettings,
    @inject(tokens.metrics) registry: Registry,
  ) {
    this.metrics = new UsageMetrics(registry, () => (factory.active ? this.books : []));
    this.cached = cachedView(factory);
    this.store = new UsageStore(factory.kube, common.NAMESPACES, log);
  }

  register(): void {
    const { factory } = this;
    const relabelled = (before: KubeObject | undefined, after: KubeObject | undefined): boolean =>
      !before || !sameJson(before.metadata.labels, after?.metadata.labels);
    const touchAll = (): void => [...this.books.keys()].forEach((namespace) => this.touch(namespace));
    factory.for(GpuClaim).cache.listen((before, after) => this.touch((after ?? before)?.metadata.namespace));
    factory.for(Pod).cache.listen((before, after) => {
      const pod = after ?? before;
      if (pod?.spec.nodeName && gpusOf(pod) > 0) this.touch(pod.metadata.namespace);
    });
    for (const kind of workloadKinds) {
      factory.for(kind).cache.listen((before, after) => {
        if (after && this.books.has(after.metadata.namespace ?? "") && relabelled(before, after))
          this.touch(after.metadata.namespace);
      });
    }
    factory
      .for(Namespace)
      .cache.listen((before, after) => before && after && relabelled(before, after) && this.touch(after.metadata.name));
    factory
      .for(GpuDevice)
      .cache.listen((before, after) => after && before?.status?.devName !== after.status?.devName && touchAll());
    factory.for(GpuQueue).cache.listen((before, after) => !sameJson(before?.spec, after?.spec) && touchAll());
    for (const kind of workloadKinds) this.watchLosses(kind, lossOfWorkload);
    this.watchLosses(Job, lossOfJob);
    this.watchLosses(GpuClaim, lossOfClaim);
    factory.whileActive("recording usage", (term) =>
      onceInstalled("usage records", this.log, term, () => scoped(term, (signal) => this.record(signal))),
    );
  }

  private watchLosses<T extends KubeObject>(kind: Kind<T>, lossOf: (before: T, after: T) => Loss | undefined): void {
    this.factory.for(kind).cache.listen((before, after) => {
      const namespace = after?.metadata.namespace ?? "";
      const book = this.factory.active ? this.books.get(namespace) : undefined;
      const loss = book && before && after && lossOf(before, after);
      if (!loss) return;
      const now = Date.now();
      this.metrics.count(namespace, book, now);
      this.metrics.countLost(namespace, book.lose(loss, now));
      this.touch(namespace);
    });
  }

  private touch(namespace: string | undefined): void {
    if (namespace) this.changed.add(namespace);
    this.observing.fire();
  }

  private async record(signal: AbortSignal): Promise<void> {
    const recordedSince = await this.catchUp();
    await Promise.all([
      whenever(this.observing, OBSERVE_MS, signal, () => this.observe()),
      whenever(this.writing, this.settings.GC_RECORD_SECONDS * 1000, signal, async (isHourly) => {
        await this.write(recordedSince);
        if (isHourly) await this.store.expire(Date.now());
      }),
    ]);
  }

  /** Loads the records and brings them up to the present. It gives the time at which recording began. */
  private async catchUp(): Promise<string> {
    const { books, written, recordedSince } = await this.store.load();
    const since = Math.max(written - REPLAY_MS, 0);
    const missed = new Missed(since);
    for await (const event of history(this.bus, { since: new Date(since) })) missed.add(event);

    this.books = books;
    this.metrics.restart();
    const { NAMESPACES } = this.common;
    const inUse = [...this.cached.list(GpuClaim), ...this.cached.list(Pod)].map(
      ({ metadata }) => metadata.namespace ?? "",
    );
    const namespaces = [...new Set([...books.keys(), ...missed.periods.keys(), ...inUse])];
    const now = Date.now();
    for (const [namespace, holdings] of this.holdings(
      namespaces.filter((each) => NAMESPACES.length === 0 || NAMESPACES.includes(each)),
    )) {
      const book = this.bookOf(namespace);
      const present = this.presentOf(namespace, holdings, now);
      const losses = missedLosses(book, present);
      missed.settle(namespace, book, present);
      for (const loss of losses) book.lose(loss, now);
      this.metrics.count(namespace, book, now);
      book.observe(holdings, now, since);
    }
    return recordedSince ?? timestamp(new Date(Math.min(missed.first ?? now, now)));
  }

  private presentOf(namespace: string, holdings: readonly Holding[], now: number): Present {
    const workload: Present["workload"] = ({ kind: kindName, name }) => {
      const kind = workloadKinds.find((each) => each.kind === kindName);
      const object = kind && this.cached.get(kind, { namespace, name });
      return object && { ...object, payer: payerOf(this.cached, object).payer };
    };
    return { holders: new Set(holdings.map(({ holder }) => holder)), workload, now };
  }

  private observe(): void {
    const { changed } = this;
    this.changed = new Set();
    const now = Date.now();
    for (const [namespace, holdings] of this.holdings([...changed])) {
      this.metrics.count(namespace, this.bookOf(namespace), now);
      this.bookOf(namespace).observe(holdings, now, now - LAG_MS);
    }
    this.writing.fire();
  }

  private holdings(namespaces: readonly string[]): [string, Holding[]][] {
    const { cached, factory } = this;
    const modelOfNode = new Map(cached.list(GpuDevice).map(({ status }) => [status?.nodeName ?? "", status?.devName]));
    const queues = cached.list(GpuQueue);
    return namespaces.map((namespace) => {
      const [claims, pods] = [
        factory.for(GpuClaim).cache.list({ namespace }),
        factory.for(Pod).cache.list({ namespace }),
      ];
      const claimOfPod = lastClaims({ claims, pods }, this.claimsOfPods.get(namespace));
      this.claimsOfPods.set(namespace, claimOfPod);
      const queue = queueFor(namespace, queues)?.metadata.name;
      return [namespace, holdingsOf({ claims, pods, queue, modelOfNode, cached, claimOfPod })];
    });
  }

  private bookOf(namespace: string): Book {
    const book = this.books.get(namespace) ?? new Book();
    this.books.set(namespace, book);
    return book;
  }

  private async write(recordedSince: string): Promise<void> {
    await inParallel([...this.books], 8, async ([namespace, book]) => {
      for (const page of book.pages.filter(({ unwritten }) => unwritten.size > 0)) {
        const created = this.cached.get(Namespace, { name: namespace })?.metadata.creationTimestamp;
        await this.store.write(namespace, page, recordedSince, created);
        if (page.unwritten.size > 0) this.writing.fireAt(Date.now() + RETRY_MS);
      }
      book.forget(Date.now() - LAG_MS);
    });
  }
}
