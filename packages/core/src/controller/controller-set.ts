import { EventEmitter, once } from "node:events";
import { Apply, type Store } from "../apply/index.ts";
import { Fenced, type Kube, keepRunning, pause, Recorder, scoped, untilAborted } from "../kube/index.ts";
import { apiVersionOf, type Kind, type KubeObject, keyOf, refOf } from "../resources/index.ts";
import { Controller, type Runnable, type SharedControllers } from "./controller.ts";
import type { FeedSink } from "./feed.ts";
import { type ControllerMetrics, controllerMetrics } from "./metrics.ts";
import type { ControllersOptions } from "./options.ts";
import { WorkQueue } from "./work-queue.ts";

interface Member {
  controller: Controller<KubeObject>;
  synced: boolean;
  /** Whether a consistent list has confirmed the cache, in this term and since it was last out of sync. */
  verified: boolean;
}

const DRAIN_MS = 1000;

/** Keeps the caches of `SharedControllers` in sync, and decides when they are active. */
export class ControllerSet implements SharedControllers {
  readonly kube: Kube;
  readonly recorder: Recorder;
  readonly apply = new Apply((kind) => this.store(kind));
  readonly metrics: ControllerMetrics;
  private readonly members = new Map<string, Member>();
  private readonly runnables = new Map<string, Runnable>();
  private readonly changes = new EventEmitter<{ sync: [] }>();
  private activeSignal: AbortSignal | undefined;
  private filling = false;

  constructor(readonly options: ControllersOptions) {
    this.kube = options.kube.fenced(() => {
      if (!this.active) throw new Fenced("this process does not lead, or its caches are out of sync");
    });
    this.recorder = new Recorder(this.kube, options.log, (subject) =>
      this.members.get(`${subject.apiVersion}/${subject.kind}`)?.controller.enqueue(subject),
    );
    this.metrics = controllerMetrics(options.registry, () =>
      [...this.members.values()].map(({ controller: { kind, queue, cache }, synced }) => {
        return { kind: kind.kind, depth: queue.depth, objects: cache.size, synced };
      }),
    );
  }

  for<T extends KubeObject>(kind: Kind<T>): Controller<T> {
    const id = `${apiVersionOf(kind)}/${kind.kind}`;
    let member = this.members.get(id);
    if (!member) {
      if (this.filling) throw new Error(`the controller of ${kind.plural} was first asked for after the start`);
      if (this.options.kinds?.includes(kind) === false)
        throw new Error(`${kind.plural} is not among the declared kinds`);
      member = { controller: new Controller<KubeObject>(kind, this), synced: false, verified: false };
      this.members.set(id, member);
    }
    // A kind's id determines its type.
    return member.controller as unknown as Controller<T>;
  }

  get active(): boolean {
    return this.activeSignal?.aborted === false;
  }

  get unsynced(): string[] {
    return [...this.members.values()].filter(({ synced }) => !synced).map(({ controller }) => controller.kind.plural);
  }

  whileActive(name: string, runnable: Runnable): void {
    this.runnables.set(name, runnable);
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all([this.fill(signal), this.lead(signal)]);
  }

  async fill(signal: AbortSignal): Promise<void> {
    this.filling = true;
    const { feed } = this.options;
    const members = [...this.members.values()];
    // The caller's own signal would warn of a leak at this many listeners.
    await scoped(signal, (filling) =>
      Promise.all(members.map((member) => feed(member.controller.kind, this.sinkOf(member, filling), filling))),
    );
  }

  async lead(term: AbortSignal): Promise<void> {
    const { log } = this.options;
    const members = [...this.members.values()];
    for (const member of members) member.verified = false;

    await keepRunning("checking the caches", log, term, async (period, end) => {
      while (this.unsynced.length > 0) await once(this.changes, "sync", { signal: period });
      this.changes.once("sync", end);
      try {
        await Promise.all(members.map((member) => this.verify(member, period)));
        if (period.aborted) return;
        this.activeSignal = period;
        log.info({}, "reconciling");
        for (const { controller } of members) controller.enqueueAll();
        await Promise.all([
          untilAborted(period),
          ...[...this.runnables].map(([name, runnable]) => this.perform(name, runnable, period)),
        ]);
        if (!term.aborted) log.warn({ kinds: this.unsynced }, "paused until the caches are in sync");
      } finally {
        this.changes.off("sync", end);
        for (const { controller } of members) controller.queue.clear();
      }
    });
    // Reconciles in flight get a moment to finish, so that the next leader's first list shows their writes.
    for (const until = performance.now() + DRAIN_MS; performance.now() < until; await pause(10)) {
      if (members.every(({ controller }) => controller.queue.idle)) break;
    }
  }

  private perform(name: string, runnable: Runnable, activeSignal: AbortSignal): Promise<void> {
    return keepRunning(name, this.options.log, activeSignal, async (signal) => {
      await runnable(signal);
      await untilAborted(signal);
    });
  }

  private async verify(member: Member, activeSignal: AbortSignal): Promise<void> {
    if (!member.verified) await member.controller.replica.verify(activeSignal);
    if (!activeSignal.aborted) member.verified = true;
  }

  private sinkOf(member: Member, signal: AbortSignal): FeedSink {
    const { kind, client, replica } = member.controller;
    const rereads = new WorkQueue({
      workers: 4,
      work: async (key) => {
        if (!signal.aborted) await client.get(refOf(key));
      },
      onError: (key, err) => this.options.log.warn({ kind: kind.kind, key, err }, "could not read an object live"),
    });
    return {
      put: (object) => {
        if (!replica.fed(object)) rereads.add(keyOf(object.metadata));
      },
      deleted: (last) => replica.deleted(last),
      unknown: (ref) => {
        if (!("uid" in ref) || replica.isNewer(ref)) rereads.add(keyOf(ref));
      },
      synced: (is) => {
        if (member.synced === is) return;
        Object.assign(member, { synced: is, verified: false });
        this.changes.emit("sync");
      },
    };
  }

  private store<T extends KubeObject>(kind: Kind<T>): Store<T> {
    return kind.mirror === "none" ? { client: this.kube.client(kind) } : this.for(kind);
  }
}
