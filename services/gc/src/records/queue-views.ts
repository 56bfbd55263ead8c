import { type Factory, LoopTimer } from "@remuda/core/controller";
import { ask, type Bus, gpuEstimates } from "@remuda/core/events";
import { type Client, inParallel, isNamespaceTerminating, isTransient, type Log } from "@remuda/core/kube";
import {
  fairShareOf,
  GpuClaim,
  GpuDevice,
  GpuQueue,
  groupBy,
  isDeleting,
  keyOf,
  type Manifest,
  Namespace,
  QueueView,
  queueFor,
} from "@remuda/core/resources";
import { type CommonSettings, inject, injectable, tokens } from "@remuda/core/service";
import { outermost } from "../owners.ts";
import { type GcSettings, gcSettings } from "../settings.ts";
import { type Cached, cachedView } from "../views.ts";
import { onceInstalled, whenever } from "./pacing.ts";
import { listServed } from "./pages.ts";
import { isUpToDate, poolsOf, type Standing, viewOf } from "./queue-view.ts";

const ASK_MS = 10_000;
const RETRY_MS = 5000;

/** Keeps a QueueView in every namespace that draws on a GpuQueue. */
@injectable()
export class QueueViews {
  private readonly client: Client<QueueView>;
  private readonly cached: Cached;
  private readonly timer = new LoopTimer();
  private stored = new Map<string, QueueView>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.settings) private readonly common: CommonSettings,
    @inject(gcSettings) private readonly settings: GcSettings,
  ) {
    this.client = factory.kube.client(QueueView);
    this.cached = cachedView(factory);
  }

  register(): void {
    const { factory, timer } = this;
    factory.for(GpuQueue).cache.listen(timer.fire);
    factory.for(GpuClaim).cache.listen(timer.fire);
    factory.for(GpuDevice).cache.listen(timer.fire);
    factory.for(Namespace).cache.listen(timer.fire);
    const keep = (signal: AbortSignal): Promise<void> =>
      whenever(timer, this.settings.GC_RECORD_SECONDS * 1000, signal, (isHourly) => this.refresh(isHourly));
    factory.whileActive("keeping queue views", (signal) =>
      onceInstalled("QueueViews", this.log, signal, () => keep(signal)),
    );
  }

  private async refresh(reread: boolean): Promise<void> {
    const { cached, client, common } = this;
    if (reread)
      this.stored = new Map((await listServed(client, common.NAMESPACES)).map((view) => [keyOf(view.metadata), view]));
    const [queues, pools, standings] = [cached.list(GpuQueue), poolsOf(cached.list(GpuDevice)), await this.standings()];
    const cards = cached.list(GpuDevice).filter(({ status }) => status?.state === "Healthy").length;
    const shares = new Map(queues.map((queue) => [queue, fairShareOf(queue, queues, cards)]));
    const wanted = new Map<string, Manifest & Pick<QueueView, "spec">>();
    for (const each of cached.list(Namespace)) {
      const namespace = each.metadata.name;
      const isServed = !isDeleting(each) && (common.NAMESPACES.length === 0 || common.NAMESPACES.includes(namespace));
      const queue = isServed ? queueFor(namespace, queues) : undefined;
      if (!queue) continue;
      const metadata = { namespace, name: queue.metadata.name };
      const spec = viewOf(namespace, queue, standings?.get(metadata.name) ?? [], {
        pools,
        fairShare: shares.get(queue),
      });
      // People keep their places while the gpu service restarts.
      if (!standings) spec.waiters = this.stored.get(keyOf(metadata))?.spec.waiters ?? [];
      wanted.set(keyOf(metadata), { metadata, spec });
    }

    await inParallel(new Set([...this.stored.keys(), ...wanted.keys()]), 8, async (key) => {
      const [stored, view] = [this.stored.get(key), wanted.get(key)];
      try {
        if (view && !isUpToDate(stored?.spec, view.spec)) this.stored.set(key, await client.apply(view));
        if (!view && stored) await client.delete(stored.metadata).then(() => this.stored.delete(key));
      } catch (err) {
        if (!isTransient(err) && !isNamespaceTerminating(err))
          this.log.warn({ err, key }, "could not write a QueueView");
        this.timer.fireAt(Date.now() + RETRY_MS);
      }
    });
  }

  /**
   * By queue, or undefined if the gpu service does not answer. Only it knows the order, which it keeps out of the claims
   * so that waiting costs no writes.
   */
  private async standings(): Promise<Map<string | undefined, Standing[]> | undefined> {
    const waiting = this.cached.list(GpuClaim).filter(({ status }) => status?.lifecycle?.phase === "Queued");
    if (waiting.length === 0) return new Map();
    const reply = await ask(this.bus, gpuEstimates, {}, ASK_MS).catch((err: unknown) => {
      this.log.debug({ err }, "the gpu service gave no places");
      this.timer.fireAt(Date.now() + RETRY_MS);
    });
    if (!reply) return undefined;
    const estimates = new Map(
      reply.estimates.map((each) => [keyOf({ namespace: each.namespace, name: each.claim }), each]),
    );

    const standings = waiting.flatMap((claim) => {
      const { position, startsAt, unknown } = estimates.get(keyOf(claim.metadata)) ?? {};
      const { queue, gpus = 0 } = claim.status?.lifecycle ?? {};
      const { kind, name } = outermost(this.cached, claim);
      const own = {
        namespace: claim.metadata.namespace,
        claim: claim.metadata.name,
        workload: `${kind.toLowerCase()}/${name}`,
      };
      return position ? { ...own, queue, position, gpus, startsAt, unknown } : [];
    });
    return groupBy(standings, ({ queue }) => queue);
  }
}
