// EventLogs and usage records are kept in numbered pages, whose labels say what times they cover.
import type { Client, ListOptions } from "@remuda/core/kube";
import {
  type KubeObject,
  RECORD_FROM,
  RECORD_NAMESPACE,
  RECORD_UNTIL,
  RECORD_WRITTEN,
  STILL_OPEN,
} from "@remuda/core/resources";

/** How far before the last write a new leader reads events again. It covers unwritten changes and clocks that differ. */
export const REPLAY_MS = 120_000;

export function pageName(stem: string, number: number): string {
  return `${stem}.${String(number).padStart(8, "0")}`;
}

export function pageNumber({ metadata }: KubeObject): number {
  return Number(/\.(\d+)$/.exec(metadata.name)?.[1] ?? 0);
}

/** `times` are in epoch milliseconds, with Infinity for an end that has not come. */
export function pageLabels(namespace: string, times: readonly number[], now: number): Record<string, string> {
  const seconds = (time: number): string =>
    String(time === Infinity ? STILL_OPEN : Math.floor(Math.max(Math.min(time, now), 0) / 1000));
  return {
    [RECORD_NAMESPACE]: namespace,
    [RECORD_FROM]: seconds(Math.min(now, ...times)),
    [RECORD_UNTIL]: seconds(Math.max(0, ...times)),
    [RECORD_WRITTEN]: seconds(now),
  };
}

/** In epoch milliseconds. */
export function timeOf({ metadata }: KubeObject, label: typeof RECORD_UNTIL | typeof RECORD_WRITTEN): number {
  return 1000 * (Number(metadata.labels?.[label]) || 0);
}

export function latest(pages: readonly KubeObject[], label: typeof RECORD_UNTIL | typeof RECORD_WRITTEN): number {
  return pages.reduce((time, page) => Math.max(time, timeOf(page, label)), 0);
}

/** The objects in the namespaces that are served, which is all of them if none is named. */
export async function listServed<T extends KubeObject>(
  client: Client<T>,
  namespaces: readonly string[],
  options: ListOptions = {},
): Promise<T[]> {
  const lists = (namespaces.length > 0 ? namespaces : [undefined]).map((namespace) =>
    client.list({ ...options, namespace }),
  );
  return (await Promise.all(lists)).flatMap(({ items }) => items);
}
