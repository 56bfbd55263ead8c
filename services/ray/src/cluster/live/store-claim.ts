import { NameTaken } from "@remuda/core/apply";
import type { Problem } from "@remuda/core/controller";
import type { Kube, Recorder } from "@remuda/core/kube";
import {
  controllerOf,
  controllerReference,
  isControlledBy,
  isDeleting,
  PersistentVolumeClaim,
  parseMilli,
  type RayCluster,
  sameJson,
} from "@remuda/core/resources";
import { z } from "zod";
import { CLUSTER } from "../../names.ts";
import { storeClaimName } from "../rocksdb.ts";

const sized = z.object({ resources: z.object({ requests: z.object({ storage: z.string() }) }) });

/** Provides the claim that holds RocksDB. One that an earlier cluster of this name retained is used again. */
export async function syncStoreClaim(
  kube: Kube,
  recorder: Recorder,
  cluster: RayCluster,
): Promise<Problem | undefined> {
  const { storage = {} } = cluster.spec.gcsFaultToleranceOptions ?? {};
  const client = kube.client(PersistentVolumeClaim);
  const ref = { namespace: cluster.metadata.namespace, name: storeClaimName(cluster) };
  const existing = await client.get(ref);
  if (existing ? isDeleting(existing) : storage.claimName) {
    const message = `spec.gcsFaultToleranceOptions.storage: PersistentVolumeClaim ${ref.name} ${existing ? "is being deleted" : "does not exist"}`;
    return { reason: "PersistentVolumeClaimNotFound", message };
  }
  if (storage.claimName) return undefined;

  const owners = storage.deletionPolicy === "Retain" ? [] : [controllerReference(cluster)];
  const { size = "1Gi", storageClassName } = storage;
  const accessModes = storage.accessModes?.length ? storage.accessModes : ["ReadWriteOnce"];
  if (!existing) {
    await client.create({
      metadata: { ...ref, labels: { [CLUSTER]: cluster.metadata.name }, ownerReferences: owners },
      spec: { accessModes, storageClassName, resources: { requests: { storage: size } } },
    });
    return undefined;
  }

  const isOwned = isControlledBy(existing, cluster);
  if (controllerOf(existing) && !isOwned) throw new NameTaken(PersistentVolumeClaim, ref, controllerOf(existing));
  if (isOwned !== owners.length > 0) {
    const others = existing.metadata.ownerReferences?.filter(({ controller }) => !controller) ?? [];
    await client.patchIfUnchanged(existing.metadata, { metadata: { ownerReferences: [...others, ...owners] } });
  }
  const { spec } = existing;
  const differs =
    parseMilli(sized.safeParse(spec).data?.resources.requests.storage ?? 0) !== parseMilli(size) ||
    !sameJson(spec?.accessModes, accessModes) ||
    (storageClassName !== undefined && storageClassName !== spec?.storageClassName);
  const message = `spec.gcsFaultToleranceOptions.storage: PersistentVolumeClaim ${ref.name} exists with another size, class or access mode, and is used as it is`;
  if (differs) recorder.warning(cluster, "FieldIgnored", message);
  return undefined;
}
