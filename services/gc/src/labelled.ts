import type { Kube } from "@remuda/core/kube";
import { type Kind, type KubeObject, OWNER_UID } from "@remuda/core/resources";

/** The objects with an owner-UID label, of a kind that is given as `<apiVersion>/<plural>` and has no cache. */
export async function listLabelled(
  kube: Kube,
  path: string,
  namespaces: readonly string[],
): Promise<{ kind: Kind; object: KubeObject }[]> {
  const kind = await discover(kube, path);
  const scopes = kind.namespaced && namespaces.length > 0 ? namespaces : [undefined];
  const listings = await Promise.all(
    scopes.map((namespace) => kube.client(kind).list({ namespace, labelSelector: OWNER_UID, metadataOnly: true })),
  );
  return listings.flatMap(({ items }) => items.map((object) => ({ kind, object })));
}

async function discover(kube: Kube, path: string): Promise<Kind> {
  const cut = path.lastIndexOf("/");
  const [apiVersion, plural] = [path.slice(0, cut), path.slice(cut + 1)];
  const kind = (await kube.discover(apiVersion)).find((each) => each.plural === plural);
  if (!kind) throw new Error(`GC_LABELLED_KINDS: ${apiVersion} serves no ${plural}`);
  return kind;
}
