import { NameTaken } from "@remuda/core/apply";
import type { Kube } from "@remuda/core/kube";
import {
  APPLIED_HASH,
  controllerOf,
  controllerReference,
  hashJson,
  isRecord,
  type Kind,
  type KubeObject,
  type Manifest,
  type RayCluster,
} from "@remuda/core/resources";

/** A child of a kind that another project installs. Without a manifest, it should not exist. */
export interface LiveChild {
  kind: Kind;
  name: string;
  manifest: (Manifest & { spec: object }) | undefined;
}

/** Creates, updates or deletes it. Fields of its spec that the manifest does not name stay as they are. */
export async function syncChild(kube: Kube, cluster: RayCluster, { kind, name, manifest }: LiveChild): Promise<void> {
  const client = kube.client(kind);
  const ref = { namespace: cluster.metadata.namespace, name };
  const existing = await client.get(ref);
  if (!manifest) {
    if (existing && belongsTo(existing, cluster)) await client.delete(existing.metadata);
    return;
  }

  const { labels, annotations } = existing?.metadata ?? {};
  const metadata = {
    labels: { ...labels, ...manifest.metadata.labels },
    annotations: { ...annotations, ...manifest.metadata.annotations, [APPLIED_HASH]: hashJson(manifest) },
    ownerReferences: [controllerReference(cluster)],
  };
  if (!existing) {
    await client.create({ ...manifest, metadata: { ...ref, ...metadata } });
    return;
  }
  if (!belongsTo(existing, cluster)) throw new NameTaken(kind, ref, controllerOf(existing));
  if (annotations?.[APPLIED_HASH] === metadata.annotations[APPLIED_HASH]) return;
  const spec = { ...("spec" in existing && isRecord(existing.spec) && existing.spec), ...manifest.spec };
  const updated = { ...existing, metadata: { ...existing.metadata, ...metadata }, spec };
  await client.update(updated);
}

/** KubeRay gives a RayJob's PodGroup to the RayJob, from which its cluster takes it over. */
function belongsTo({ metadata }: KubeObject, cluster: RayCluster): boolean {
  const owners = [cluster.metadata.uid, controllerOf(cluster)?.uid];
  return metadata.ownerReferences?.some(({ uid }) => owners.includes(uid)) === true;
}
