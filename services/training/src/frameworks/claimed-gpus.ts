import { type Container, type PodTemplate, type ResourceClaimSpec, readField, sumBy } from "@remuda/core/resources";
import { z } from "zod";

// GPUs that a pod gets through Dynamic Resource Allocation.

/** The specs of the claims that a runtime's pods name, by `keyOfClaim`. One that does not exist is left out. */
export type ClaimSpecs = ReadonlyMap<string, ResourceClaimSpec>;

const podClaim = z.object({
  name: z.string(),
  resourceClaimName: z.string().optional(),
  resourceClaimTemplateName: z.string().optional(),
});
export type PodClaim = z.infer<typeof podClaim>;

const usedClaims = z.array(z.object({ name: z.string(), request: z.string().optional() })).default([]);

/** Device classes such as `gpu.nvidia.com`, `mig.nvidia.com` and `gpu.amd.com`, but not those of network cards. */
const GPU_CLASS = /gpu|^mig\./i;

export function podClaimsOf({ spec }: PodTemplate): PodClaim[] {
  return z.array(podClaim).safeParse(spec.resourceClaims).data ?? [];
}

export function keyOfClaim({ resourceClaimName, resourceClaimTemplateName }: PodClaim): string {
  return resourceClaimName
    ? `ResourceClaim ${resourceClaimName}`
    : `ResourceClaimTemplate ${resourceClaimTemplateName}`;
}

/** How many GPUs a container's claims give it, or the key of a claim that does not exist yet. */
export function claimedGpus(pod: PodTemplate, container: Container, specs: ClaimSpecs, field: string): number | string {
  let gpus = 0;
  for (const { name, request } of readField(usedClaims, container.resources?.claims, `${field}.resources.claims`)) {
    const claim = podClaimsOf(pod).find((each) => each.name === name);
    if (!claim) continue;
    const spec = specs.get(keyOfClaim(claim));
    if (!spec) return keyOfClaim(claim);
    const requests = (spec.devices?.requests ?? []).filter((each) => !request || each.name === request);
    gpus += sumBy(requests, ({ exactly, firstAvailable = [] }) => {
      // Of several alternatives, only the smallest is certain.
      const counts = (exactly ? [exactly] : firstAvailable).map(({ deviceClassName, count = 1 }) =>
        GPU_CLASS.test(deviceClassName) ? count : 0,
      );
      return counts.length > 0 ? Math.min(...counts) : 0;
    });
  }
  return gpus;
}
