import { z } from "zod";
import {
  APPLY_SET,
  controllerOf,
  controllerReference,
  type KubeObject,
  type Manifest,
  OWNER,
  OWNER_UID,
  parseJson,
  type Ref,
  type RemoteOwner,
} from "../resources/index.ts";

const remoteOwner = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

/** The owner of a child that has no owner reference, from its label and annotation. */
export function remoteOwnerOf({ metadata }: KubeObject): (RemoteOwner & { uid: string }) | undefined {
  const uid = metadata.labels?.[OWNER_UID];
  if (!uid) return undefined;
  const owner = parseJson(remoteOwner, metadata.annotations?.[OWNER]);
  return owner && { ...owner, uid };
}

export function ownerUidOf(object: KubeObject): string | undefined {
  return controllerOf(object)?.uid ?? object.metadata.labels?.[OWNER_UID];
}

/** The manifest at its place, marked as `owner`'s: by an owner reference, or if `remote` by a label and an annotation. */
export function marked(
  manifest: Manifest,
  { name, namespace }: Ref,
  owner: KubeObject,
  set: string,
  remote: boolean,
  blockOwnerDeletion = true,
): Manifest {
  const metadata = { ...manifest.metadata, name, namespace, labels: { ...manifest.metadata.labels, [APPLY_SET]: set } };
  const ownerReferences = [{ ...controllerReference(owner), blockOwnerDeletion: blockOwnerDeletion || undefined }];
  if (!remote) return { ...manifest, metadata: { ...metadata, ownerReferences } };
  const { namespace: ownerNamespace, name: ownerName, uid } = owner.metadata;
  const where = { apiVersion: owner.apiVersion, kind: owner.kind, namespace: ownerNamespace, name: ownerName };
  const labels = { ...metadata.labels, [OWNER_UID]: uid };
  const annotations = { ...metadata.annotations, [OWNER]: JSON.stringify(where satisfies RemoteOwner) };
  return { ...manifest, metadata: { ...metadata, labels, annotations } };
}
