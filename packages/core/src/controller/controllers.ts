import { EventEmitter, once } from "node:events";
import type { Registry } from "prom-client";
import { Apply, type Store } from "../apply/index.ts";
import { Fenced, type Kube, keepRunning, type Log, pause, scoped, untilAborted } from "../kube/index.ts";
import { apiVersionOf, type Kind, type KubeObject, keyOf, refOf } from "../resources/index.ts";
import { Controller } from "./controller.ts";
import type { Feed, FeedSink } from "./feed.ts";
import { type ControllerMetrics, controllerMetrics } from "./metrics.ts";
import { WorkQueue } from "./work-queue.ts";

export interface ControllersOptions {
  kube: Kube;
  feed: Feed;
  log: Log;
  /** Unless empty, objects of other namespaces are never cached. */
  namespaces?: readonly string[];
  /** If given, asking for any other kind is an error. */
  kinds?: readonly Kind[];
  registry?: Registry;
}

/** Work that is not tied to one object. The signal aborts when leadership or sync is lost; it then starts anew. */
export type Duty = (signal: AbortSignal) => Promise<void>;

interface Member {
  controller: Controller<KubeObject>;
  synced: boolean;
  /** Whether a consistent list has confirmed the cache, in this term and since it was last out of sync. */
  verified: boolean;
}

const DRAIN_MS = 1000;

/** The controllers of one process, one per kind. They run, and may write, only while every cache is known to be current. */
export class Controllers {
  /** Refuses writes while the controllers are not active. */
  readonly kube: Kube;
  readonly apply = new Apply((kind) => this.store(kind));
  readonly metrics: ControllerMetrics;
  private readonly members = new Map<string, Member>();
  private readonly duties = new Map<string, Duty>();
  private readonly changes = new EventEmitter<{ sync: [] }>();
  private spell: AbortSignal | undefined;
  private filling = false;

  constructor(readonly options: ControllersOptions) {
    this.kube = options.kube.fenced(() => {
      if (!this.active) throw new Fenced("this process does not lead, or its caches are out of sync");
    });
    this.metrics = controllerMetrics(options.registry, () =>
      [...this.members.values()].map(({ controller: { kind, queue, cache }, synced }) => {
        return { kind: kind.kind, depth: queue.depth, objects: cache.size, synced };
      }),
    );
  }

  /** The kind's shared controller. Ask for each kind while composing, before the caches fill. */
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
    return this.spell?.aborted === false;
  }

  /** The plurals of the kinds whose caches are out of sync. */
  get unsynced(): string[] {
    return [...this.members.values()].filter(({ synced }) => !synced).map(({ controller }) => controller.kind.plural);
  }

  whileActive(name: string, duty: Duty): void {
    this.duties.set(name, duty);
  }

  /** Fills the caches and reconciles, for a process that needs no leader election. */
  async start(signal: AbortSignal): Promise<void> {
    await Promise.all([this.fill(signal), this.lead(signal)]);
  }

  /** Keeps the caches filled until the signal aborts. A standby does only this. */
  async fill(signal: AbortSignal): Promise<void> {
    this.filling = true;
    const { feed } = this.options;
    // The caller's own signal would warn of a leak at this many listeners.
    await scoped(signal, (filling) =>
      Promise.all(
        [...this.members.values()].map((member) => feed(member.controller.kind, this.sinkOf(member, filling), filling)),
      ),
    );
  }

  /** Reconciles for one term of leadership, pausing whenever a cache is out of sync. */
  async lead(term: AbortSignal): Promise<void> {
    const { log } = this.options;
    const members = [...this.members.values()];
    for (const member of members) member.verified = false;

    await keepRunning("checking the caches", log, term, async (spell, end) => {
      while (this.unsynced.length > 0) await once(this.changes, "sync", { signal: spell });
      this.changes.once("sync", end);
      try {
        await Promise.all(members.map((member) => this.verify(member, spell)));
        if (spell.aborted) return;
        this.spell = spell;
        log.info({}, "reconciling");
        for (const { controller } of members) controller.enqueueAll();
        await Promise.all([
          untilAborted(spell),
          ...[...this.duties].map(([name, duty]) => this.perform(name, duty, spell)),
        ]);
        if (!term.aborted) log.warn({ kinds: this.unsynced }, "paused until the caches are in sync");
      } finally {
        this.changes.off("sync", end);
        for (const { controller } of members) controller.queue.clear();
      }
    });
    // A successor's first list should show the writes that are still in flight.
    for (const until = performance.now() + DRAIN_MS; performance.now() < until; await pause(10)) {
      if (members.every(({ controller }) => controller.queue.idle)) break;
    }
  }

  private perform(name: string, duty: Duty, spell: AbortSignal): Promise<void> {
    return keepRunning(name, this.options.log, spell, async (signal) => {
      await duty(signal);
      await untilAborted(signal);
    });
  }

  private async verify(member: Member, spell: AbortSignal): Promise<void> {
    if (!member.verified) await member.controller.replica.verify(spell);
    if (!spell.aborted) member.verified = true;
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
        if (!("uid" in ref) || replica.isNews(ref)) rereads.add(keyOf(ref));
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
