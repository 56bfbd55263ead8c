import { findKind, label, listedKinds, listObjects, storedKindOf, withPlainWorkloads } from "@remuda/client";
import type { Kube } from "@remuda/core/kube";
import type { KubeObject } from "@remuda/core/resources";
import { inField, Refusal } from "../failure.ts";
import type { WorkloadRef } from "./view.ts";

/** From a list, so that a view hears when it changes, appears or goes. */
export async function findWorkload(kube: Kube, ref: WorkloadRef): Promise<KubeObject | undefined> {
  const kind = await inField("kind", () => findKind(ref.kind, listedKinds));
  const all = withPlainWorkloads(await listObjects(kube, storedKindOf(kind), { namespace: ref.namespace }));
  return all.find((each) => each.kind === kind.kind && each.metadata.name === ref.name);
}

export function notFound({ namespace, kind, name }: WorkloadRef): Refusal {
  return new Refusal("notFound", `${label(kind, name)} is not in namespace ${namespace}`);
}
