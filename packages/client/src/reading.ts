import { ignore, isForbidden, isNotFound, type Kube, type ListOptions } from "@remuda/core/kube";
import type { Kind, KubeObject } from "@remuda/core/resources";

/** Takes a sentence about something that was left out or went wrong, and did not stop the work. */
export type Notify = (remark: string) => void;

/** A kind whose CRD is absent has no objects. */
export async function listObjects<T extends KubeObject>(
  kube: Kube,
  kind: Kind<T>,
  options: ListOptions = {},
): Promise<T[]> {
  const listing = kube.client(kind).list(options);
  return (await listing.catch(ignore(isNotFound)))?.items ?? [];
}

/** The objects of those kinds that the user may list. It throws the API server's refusal only if they may list none. */
export async function listAllowed(
  kube: Kube,
  kinds: readonly Kind[],
  options: ListOptions,
): Promise<{ objects: KubeObject[]; forbidden: Kind[] }> {
  const refusals = new Map<Kind, unknown>();
  const lists = kinds.map((kind) =>
    listObjects(kube, kind, options).catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      refusals.set(kind, error);
      return [];
    }),
  );
  const objects = (await Promise.all(lists)).flat();
  const forbidden = kinds.filter((kind) => refusals.has(kind));
  if (forbidden[0] && forbidden.length === kinds.length) throw refusals.get(forbidden[0]);
  return { objects, forbidden };
}
