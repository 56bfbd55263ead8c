import {
  type Client,
  ignore,
  inParallel,
  isNamespaceTerminating,
  isNotFound,
  isTransient,
  type Kube,
  type Log,
} from "@remuda/core/kube";
import {
  ClusterUsageRecord,
  groupBy,
  type KubeObject,
  RECORD_NAMESPACE,
  RECORD_UNTIL,
  RECORD_WRITTEN,
  UsageRecord,
} from "@remuda/core/resources";
import { latest, pageLabels, pageName, pageNumber, REPLAY_MS, timeOf } from "../records/pages.ts";
import { Book, type Page } from "./book.ts";

/** Thirteen months are at most 397 days. */
const KEPT_MS = 400 * 86_400_000;

export interface Stored {
  books: Map<string, Book>;
  /** When a record was last written, in epoch milliseconds, or 0 if there is none. */
  written: number;
  recordedSince: string | undefined;
}

const namespaceOf = ({ metadata }: KubeObject): string => metadata.labels?.[RECORD_NAMESPACE] ?? "";

/** Keeps each page twice: for the cluster, where it outlives its namespace, and in that namespace, for its members. */
export class UsageStore {
  private readonly records: Client<UsageRecord>;
  private readonly copies: Client<UsageRecord>;

  constructor(
    kube: Kube,
    /** Empty for all of them. */
    private readonly namespaces: readonly string[],
    private readonly log: Log,
  ) {
    this.records = kube.client(ClusterUsageRecord);
    this.copies = kube.client(UsageRecord);
  }

  /** Of each namespace, the last page and those that are open or recent. */
  async load(): Promise<Stored> {
    const all = await this.list();
    const written = latest(all, RECORD_WRITTEN);
    const stored: Stored = { books: new Map(), written, recordedSince: undefined };
    await inParallel(groupBy(all, namespaceOf), 8, async ([namespace, own]) => {
      own.sort((a, b) => pageNumber(a) - pageNumber(b));
      const pages: Page[] = [];
      for (const { metadata } of own.filter(
        (each) => each === own.at(-1) || timeOf(each, RECORD_UNTIL) >= written - REPLAY_MS,
      )) {
        const record = await this.records.get(metadata);
        if (record)
          pages.push({
            number: pageNumber(record),
            periods: record.spec.periods,
            stored: record.metadata,
            unwritten: new Set(),
          });
        stored.recordedSince ??= record?.spec.recordedSince;
      }
      stored.books.set(namespace, new Book(pages));
    });
    return stored;
  }

  /** Throws if the record cannot be written, as when another process has changed it. A copy that cannot be stays unwritten. */
  async write(namespace: string, page: Page, recordedSince: string, namespaceCreated = ""): Promise<void> {
    const { periods, stored } = page;
    const due = new Set(page.unwritten);
    page.unwritten.clear();
    const times = periods.flatMap(({ from, until }) => [Date.parse(from), until ? Date.parse(until) : Infinity]);
    const now = Date.now();
    const metadata = {
      name: pageName(namespace, page.number),
      labels: pageLabels(namespace, times.length > 0 ? times : [now], now),
    };
    const spec = { namespace, recordedSince, periods };
    // What ran in an earlier namespace of this name is not for this one's members to read.
    const own = { ...spec, periods: periods.filter(({ from }) => from >= namespaceCreated) };

    // The copy goes first. A new leader reads only the record, and repeats both writes if that is behind.
    await this.copies.apply({ metadata: { ...metadata, namespace }, spec: own }).catch((err: unknown) => {
      if (isNotFound(err) || isNamespaceTerminating(err)) return;
      if (!isTransient(err)) this.log.warn({ err, namespace }, "could not write a UsageRecord");
      page.unwritten.add("copy");
    });
    if (!due.has("record")) return;
    const record = stored
      ? await this.records.patchIfUnchanged(stored, { metadata, spec })
      : await this.records.create({ metadata, spec });
    page.stored = record.metadata;
  }

  async expire(now: number): Promise<void> {
    const old = (await this.list()).filter((record) => timeOf(record, RECORD_UNTIL) < now - KEPT_MS);
    await inParallel(old, 4, async (record) => {
      await this.copies.delete({ namespace: namespaceOf(record), name: record.metadata.name });
      await this.records.deleteIfUnchanged(record.metadata).catch(ignore(isTransient));
    });
  }

  private async list(): Promise<KubeObject[]> {
    const labelSelector =
      this.namespaces.length > 0 ? `${RECORD_NAMESPACE} in (${this.namespaces.join(",")})` : RECORD_NAMESPACE;
    return (await this.records.list({ labelSelector, metadataOnly: true })).items;
  }
}
