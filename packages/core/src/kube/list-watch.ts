import { compareVersions, type KubeObject } from "../resources/index.ts";
import { gathered } from "./batches.ts";
import type { Client, ListOptions, WatchEvent } from "./client.ts";
import { isExpired, isNotFound } from "./errors.ts";
import { keepRunning, type Log, pause } from "./retry.ts";

/** Receives one kind's state. Each call is awaited, so a slow sink slows the watch instead of filling memory. */
export interface WatchSink<T> {
  /** A full list begins, because there is no version to resume from or it has expired. */
  listing(why: "new" | "expired"): void | Promise<void>;
  page(items: T[]): void | Promise<void>;
  /** The list is whole: whatever no page named is gone. A kind that is not served lists as empty, with no version. */
  listed(resourceVersion: string | undefined): void | Promise<void>;
  changed(events: WatchEvent<T>[]): void | Promise<void>;
  /** Whether changes are being received, as far as can be known. */
  connected(is: boolean): void;
  /** Asked before a watch resumes after an interruption. False has it list instead, as if the version had expired. */
  mayResume?(resourceVersion: string, signal: AbortSignal): Promise<boolean>;
}

export interface ListWatchOptions extends Omit<ListOptions, "signal"> {
  /** Resume after this version instead of listing. */
  from?: string | undefined;
  timeoutSeconds?: number | undefined;
  /** While changes come faster than this, they are gathered for at least this long, to make batches larger. */
  gatherMs?: number | undefined;
  log: Log;
  signal: AbortSignal;
}

const ABSENT_POLL_MS = 2000;

/** Feeds `sink` until the signal aborts, through outages, expired versions, silent connections and absent CRDs. */
export async function listWatch<T extends KubeObject>(
  client: Client<T>,
  sink: WatchSink<T>,
  options: ListWatchOptions,
): Promise<void> {
  const { gatherMs = 0 } = options;
  let version = options.from;
  let why: "new" | "expired" = "new";
  let absent = false;
  let interrupted = true;

  /** A server restored from a backup accepts a watch from a version that it has not reached, and sends nothing. */
  async function isAhead(held: string, signal: AbortSignal): Promise<boolean> {
    const { value } = await client.pages({ ...options, metadataOnly: true, pageSize: 1, signal }).next();
    return compareVersions(held, value?.resourceVersion ?? held) > 0;
  }

  async function mayResume(held: string, signal: AbortSignal): Promise<boolean> {
    return !(await isAhead(held, signal)) && ((await sink.mayResume?.(held, signal)) ?? true);
  }

  async function list(signal: AbortSignal): Promise<string> {
    let listVersion: string | undefined;
    for await (const page of client.pages({ ...options, signal })) {
      if (listVersion === undefined) await sink.listing(why);
      listVersion = page.resourceVersion;
      await sink.page(page.items);
    }
    await sink.listed(listVersion);
    absent = false;
    return listVersion ?? "";
  }

  async function markAbsent(): Promise<void> {
    if (!absent) {
      await sink.listing("new");
      await sink.listed(undefined);
    }
    [absent, version, why] = [true, undefined, "new"];
    sink.connected(true);
  }

  await keepRunning(`watching ${client.kind.plural}`, options.log, options.signal, async (signal) => {
    try {
      if (interrupted && version && !(await mayResume(version, signal))) [version, why] = [undefined, "expired"];
      interrupted = false;
      const resourceVersion = (version ??= await list(signal));
      const opened = performance.now();
      const onOpen = (): void => sink.connected(true);
      const batches = client.watch({ ...options, resourceVersion, signal, onOpen });
      for await (const events of gatherMs > 0 ? gathered(batches, gatherMs) : batches) {
        await sink.changed(events);
        version = events.at(-1)?.object.metadata.resourceVersion ?? version;
      }
      // A server that is shutting down, or a proxy, may end every watch at once.
      if (performance.now() - opened < 100) await pause(100, signal);
    } catch (error) {
      if (isNotFound(error)) {
        await markAbsent();
        return pause(ABSENT_POLL_MS, signal);
      }
      sink.connected(false);
      interrupted = true;
      if (isExpired(error) && version !== undefined) [version, why] = [undefined, "expired"];
      else throw error;
    }
  });
}
