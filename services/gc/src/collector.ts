import { type Factory, LoopTimer } from "@remuda/core/controller";
import { type Bus, subscribe } from "@remuda/core/events";
import { type Log, pause } from "@remuda/core/kube";
import { type KubeObject, Node, sameJson, workloadKinds } from "@remuda/core/resources";
import { type CommonSettings, inject, injectable, tokens } from "@remuda/core/service";
import { isKept } from "./candidate.ts";
import { expiryOf } from "./expiry.ts";
import { listLabelled } from "./labelled.ts";
import { Reports } from "./reports.ts";
import { type GcSettings, gcSettings } from "./settings.ts";
import { type Hints, Sweeper } from "./sweeper.ts";
import { cachedView, liveView } from "./views.ts";

/** Kubernetes' own collector needs about this long, and racing it would double the requests of every deletion. */
const HEAD_START_MS = 1000;
/** Keeps a stream of deletions from becoming a stream of sweeps. */
const REST_MS = 200;

/** Decides when to sweep: on a timer, when an owner is deleted, and when a time to live runs out. */
@injectable()
export class GarbageCollector {
  private readonly timer = new LoopTimer();
  private readonly sweeper: Sweeper;
  private deletedUids = new Set<string>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.settings) private readonly common: CommonSettings,
    @inject(gcSettings) private readonly settings: GcSettings,
    @inject(Reports) reports: Reports,
  ) {
    this.sweeper = new Sweeper(cachedView(factory), liveView(factory), reports, settings, common.NAMESPACES);
  }

  register(): void {
    const { factory } = this;
    factory.for(Node);
    for (const kind of workloadKinds) factory.for(kind).cache.listen((before, after) => this.notice(before, after));
    factory.whileActive("sweeping", (signal) => this.keepSweeping(signal));
    factory.whileActive("hearing of deletions", (signal) =>
      subscribe(this.bus, { type: "deleted", signal }, ({ data }) => {
        if (data.uid) this.deletedUids.add(data.uid);
        this.timer.fireAt(Date.now() + HEAD_START_MS);
      }),
    );
  }

  private notice(before: KubeObject | undefined, after: KubeObject | undefined): void {
    if (!after || isKept(after)) return;
    const expiry = expiryOf(after, this.settings.GC_DEFAULT_TTL);
    if (expiry.is === "never") return;
    if (before && !isKept(before) && sameJson(expiry, expiryOf(before, this.settings.GC_DEFAULT_TTL))) return;
    this.timer.fireAt(expiry.is === "set" ? expiry.at : 0);
  }

  private async keepSweeping(signal: AbortSignal): Promise<void> {
    for (let nextTimed = 0; !signal.aborted; await this.timer.wait(nextTimed, signal)) {
      if (Date.now() >= nextTimed) {
        nextTimed = Date.now() + this.settings.GC_INTERVAL_SECONDS * 1000;
        this.sweeper.renewAllowance();
      }
      this.timer.fireAt(await this.sweeper.sweep(await this.hints(), Date.now(), signal));
      await pause(REST_MS, signal);
    }
  }

  private async hints(): Promise<Hints> {
    const { deletedUids } = this;
    this.deletedUids = new Set();
    const listings = this.settings.GC_LABELLED_KINDS.map((path) =>
      listLabelled(this.factory.kube, path, this.common.NAMESPACES).catch((err: unknown) => {
        this.log.warn({ err, path }, "could not list a kind of GC_LABELLED_KINDS");
        return [];
      }),
    );
    return { deletedUids, labelled: (await Promise.all(listings)).flat() };
  }
}
