import type { Kube } from "@remuda/core/kube";
import { Lease } from "@remuda/core/resources";
import { listObjects } from "./reading.ts";

/** Allows for clocks that differ. */
const CLOCK_MARGIN_SECONDS = 5;

export function isHeld({ spec: { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } }: Lease): boolean {
  const age = Date.now() - Date.parse(renewTime);
  return Boolean(holderIdentity) && age < (leaseDurationSeconds + CLOCK_MARGIN_SECONDS) * 1000;
}

/** The Lease of a service that was renewed last, in any namespace. It has none if it has never run. */
export async function leaseOf(kube: Kube, service: string): Promise<Lease | undefined> {
  const leases = await listObjects(kube, Lease, { fieldSelector: `metadata.name=remuda-${service}` });
  return leases.toSorted((a, b) => ((a.spec.renewTime ?? "") < (b.spec.renewTime ?? "") ? 1 : -1))[0];
}
