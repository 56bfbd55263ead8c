import type { Item, Update } from "../protocol.ts";

/** Remembers what one subscriber has been sent. */
export class Changes {
  private value: string | undefined;
  private order: string | undefined;
  private items = new Map<string, string>();

  /** Undefined if the subscriber has all of it already. */
  since({ items, ...value }: { items?: readonly Item[] }): Update | undefined {
    const before = { value: this.value, order: this.order, items: this.items };
    const order = items?.map(({ key }) => key);
    this.value = JSON.stringify(value);
    this.order = order && JSON.stringify(order);
    this.items = new Map(items?.map((item) => [item.key, JSON.stringify(item)]));

    const changed = items?.filter(({ key }) => this.items.get(key) !== before.items.get(key));
    const isReordered = this.order !== before.order;
    if (this.value === before.value && !isReordered && !changed?.length) return undefined;
    return { value, items: changed && { changed, order: isReordered ? order : undefined } };
  }
}
