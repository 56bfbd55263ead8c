import { Client, Kube, type Listing, type ListOptions } from "@remuda/core/kube";
import type { Kind, KubeObject } from "@remuda/core/resources";
import type { WatchedList } from "./watched-list.ts";
import type { WatchedLists } from "./watched-lists.ts";

/** Answers every `list` from a watch, and reports which it read. So any query of the command can be kept current. */
export class WatchingKube extends Kube {
  constructor(
    { transport }: Kube,
    readonly lists: WatchedLists,
    readonly onRead: (list: WatchedList) => void,
  ) {
    super(transport);
  }

  override client<T extends KubeObject>(kind: Kind<T>): Client<T> {
    return new WatchingClient(kind, this);
  }
}

class WatchingClient<T extends KubeObject> extends Client<T> {
  constructor(
    kind: Kind<T>,
    private readonly kube: WatchingKube,
  ) {
    super(kind, kube.transport);
  }

  override async list(options: ListOptions = {}): Promise<Listing<T>> {
    const namespace = this.kind.namespaced ? options.namespace : undefined;
    const list = this.kube.lists.covering(this.kind, { ...options, namespace });
    this.kube.onRead(list);
    // The list was opened for this kind.
    const all = (await list.items()) as T[];
    return { items: all.filter(({ metadata }) => !namespace || metadata.namespace === namespace), resourceVersion: "" };
  }
}
