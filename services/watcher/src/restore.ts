// Once etcd has been restored from a backup it gives out the versions after that backup a second time. When it has
// passed the version at which a watch stopped, the API server resumes that watch as if nothing had happened.
import { type Client, ignore, isExpired, type ListOptions } from "@remuda/core/kube";
import { compareVersions, type KubeObject, keyOf } from "@remuda/core/resources";
import type { Entry } from "./mirror.ts";

/** Whether the API server and the mirror agree on what existed at `version`. The mirror may have later changes too. */
export async function sharesHistory(
  entries: ReadonlyMap<string, Entry>,
  client: Client<KubeObject>,
  version: string,
  { namespace, signal }: Pick<ListOptions, "namespace" | "signal">,
): Promise<boolean> {
  const isLater = ({ resourceVersion }: Pick<Entry, "resourceVersion">): boolean =>
    compareVersions(resourceVersion, version) > 0;
  const options = { namespace, signal, metadataOnly: true, pageSize: 1000 };
  const listed = new Set<string>();

  async function isAllMirrored(atVersion: string | undefined): Promise<boolean> {
    for await (const { items } of client.pages({ ...options, atVersion })) {
      for (const { metadata } of items.filter((item) => !isLater(item.metadata))) {
        listed.add(keyOf(metadata));
        const entry = entries.get(keyOf(metadata));
        const isSame = entry?.uid === metadata.uid && entry.resourceVersion === metadata.resourceVersion;
        // Of the objects that exist now, none has changed since the version that it has.
        if (!(isSame && entry.deletedAt === undefined) && !(atVersion && entry && isLater(entry))) return false;
      }
    }
    return true;
  }

  const wasAllMirrored = await isAllMirrored(version).catch(ignore(isExpired));
  // The watch cache may reach further back than etcd does. An object that is absent now may have been deleted since.
  if (wasAllMirrored === undefined) return isAllMirrored(undefined);
  const isLost = ([key, entry]: [string, Entry]): boolean =>
    (!namespace || entry.namespace === namespace) &&
    entry.deletedAt === undefined &&
    !isLater(entry) &&
    !listed.has(key);
  return wasAllMirrored && ![...entries].some(isLost);
}
