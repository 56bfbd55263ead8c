import type { Kube } from "@remuda/core/kube";
import type { Kind } from "@remuda/core/resources";
import { type Selection, WatchedList } from "./watched-list.ts";

/** A list outlives its last reader by this long, so that going back to a screen is quick. */
const LINGER_MS = 120_000;
/** Past this many, a new list takes the place of the oldest that nobody reads. */
const MOST_LISTS = 200;

/** One user's watches, which all of that user's pages share. No other user's page ever reads them. */
export class WatchedLists {
  private readonly all = new Map<string, { list: WatchedList; neededAt: number; isWhole: boolean }>();
  private readonly timer = setInterval(() => this.dropUnused(), LINGER_MS / 4).unref();

  constructor(
    private readonly kube: Kube,
    /** Never drops a list of all of a kind's objects. */
    private readonly keepsWholeLists: boolean,
  ) {}

  get isEmpty(): boolean {
    return this.all.size === 0;
  }

  /** A list with at least these objects. It may have those of other namespaces too. */
  covering(kind: Kind, selection: Selection): WatchedList {
    const { namespace, labelSelector, fieldSelector } = selection;
    const keyIn = (scope?: string): string =>
      JSON.stringify([kind.group, kind.plural, scope, labelSelector, fieldSelector]);
    const wider = this.all.get(keyIn());
    let entry = wider?.list.isListed ? wider : this.all.get(keyIn(namespace));
    if (!entry) {
      if (this.all.size >= MOST_LISTS) this.dropOldest();
      const list = new WatchedList(this.kube, kind, { namespace, labelSelector, fieldSelector });
      entry = { list, neededAt: 0, isWhole: !namespace && !labelSelector && !fieldSelector };
      this.all.set(keyIn(namespace), entry);
    }
    entry.neededAt = performance.now();
    return entry.list;
  }

  close(): void {
    clearInterval(this.timer);
    for (const { list } of this.all.values()) list.stop();
    this.all.clear();
  }

  private dropOldest(): void {
    const [key, entry] = [...this.all].find(([, { list, isWhole }]) => list.listeners.size === 0 && !isWhole) ?? [];
    entry?.list.stop();
    if (key) this.all.delete(key);
  }

  private dropUnused(): void {
    for (const [key, entry] of this.all) {
      const { list, isWhole } = entry;
      if (list.listeners.size > 0 || (isWhole && this.keepsWholeLists && list.isListed))
        entry.neededAt = performance.now();
      if (performance.now() - entry.neededAt < LINGER_MS) continue;
      list.stop();
      this.all.delete(key);
    }
  }
}
