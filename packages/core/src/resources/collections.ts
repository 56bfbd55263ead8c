/** `Map.groupBy`, which Node 20 lacks. A map, because keys are often names that users chose. */
export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function sumBy<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}

/** Calls `compute` once for each object. Cached objects never change, so that is once for each version. */
export function oncePerObject<T extends object, Result>(compute: (object: T) => Result): (object: T) => Result {
  const results = new WeakMap<T, Result>();
  return (object) => {
    const known = results.get(object);
    if (known !== undefined) return known;
    const result = compute(object);
    results.set(object, result);
    return result;
  };
}
