import type { Kube } from "@remuda/core/kube";
import { OWNER_UID } from "@remuda/core/resources";
import type { Labelled } from "./candidate.ts";

/** The objects with an owner-UID label, of a kind that is given as `<apiVersion>/<plural>` and has no cache. */
export async function listLabelled(kube: Kube, path: string, namespaces: readonly string[]): Promise<Labelled[]> {
  const cut = path.lastIndexOf("/");
  const [apiVersion, plural] = [path.slice(0, cut), path.slice(cut + 1)];
  const kind = (await kube.discover(apiVersion)).find((each) => each.plural === plural);
  if (!kind) throw new Error(`GC_LABELLED_KINDS: ${apiVersion} serves no ${plural}`);
  const scopes = kind.namespaced && namespaces.length > 0 ? namespaces : [undefined];
  const listings = await Promise.all(
    scopes.map((namespace) => kube.client(kind).list({ namespace, labelSelector: OWNER_UID, metadataOnly: true })),
  );
  return listings.flatMap(({ items }) => items.map((object) => ({ kind, object })));
}
