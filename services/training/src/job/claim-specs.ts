import type { Kube } from "@remuda/core/kube";
import { ResourceClaim, type ResourceClaimSpec, ResourceClaimTemplate } from "@remuda/core/resources";
import { type ClaimSpecs, keyOfClaim, podClaimsOf } from "../frameworks/claimed-gpus.ts";
import type { Group } from "../template/outline.ts";

/** Reads the resource claims and templates that these groups' pods name. Their specs never change. */
export async function readClaimSpecs(
  kube: Kube,
  namespace: string | undefined,
  groups: readonly Group[],
): Promise<{ specs: ClaimSpecs; isWhole: boolean }> {
  const claims = new Map(groups.flatMap(({ pod }) => podClaimsOf(pod)).map((claim) => [keyOfClaim(claim), claim]));
  const specs = new Map<string, ResourceClaimSpec>();
  for (const [key, { resourceClaimName, resourceClaimTemplateName }] of claims) {
    const name = resourceClaimName || resourceClaimTemplateName;
    if (!name) continue;
    const spec = resourceClaimName
      ? (await kube.client(ResourceClaim).get({ namespace, name }))?.spec
      : (await kube.client(ResourceClaimTemplate).get({ namespace, name }))?.spec.spec;
    if (spec) specs.set(key, spec);
  }
  return { specs, isWhole: specs.size === claims.size };
}
