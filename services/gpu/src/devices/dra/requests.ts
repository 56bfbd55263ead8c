// What a pod's resource claims ask of NVIDIA's driver.

import type { Problem } from "@remuda/core/controller";
import type { DeviceClass, ExactDeviceRequest, PodShape, Ref, ResourceClaimSpec } from "@remuda/core/resources";
import { sumBy } from "@remuda/core/resources";
import { MIG_SLICES } from "@remuda/core/workload";
import { DRA_DRIVER } from "./index.ts";

/** The objects that a pod's resource claims refer to. */
export interface DraObjects {
  template(ref: Ref): ResourceClaimSpec | undefined;
  claim(ref: Ref): ResourceClaimSpec | undefined;
  deviceClass(name: string): DeviceClass | undefined;
}

/** One request of one claim. */
export interface DraRequest {
  /** The cards that it is charged as. `all` is every card of a node. */
  gpus: number | "all";
  /** Those of its class and its own. A card must pass each. */
  selectors: string[];
  /** The name of its ResourceClaim, if pods share that. */
  sharedClaim?: string | undefined;
  /** Why only kube-scheduler can tell which devices serve it. */
  unknown?: string | undefined;
}

const MIG_CLASS = "mig.nvidia.com";

function notFound(kind: string, name: string): Problem {
  return { reason: `${kind}NotFound`, message: `${kind} ${name} does not exist` };
}

/** A pod's requests, or what they refer to that does not exist yet. */
export function draRequestsOf(
  { resourceClaims = [] }: Pick<PodShape, "resourceClaims">,
  namespace: string,
  objects: DraObjects,
): DraRequest[] | Problem {
  const found: DraRequest[] = [];
  for (const { resourceClaimName: sharedClaim, resourceClaimTemplateName: template = "" } of resourceClaims) {
    const spec = sharedClaim
      ? objects.claim({ namespace, name: sharedClaim })
      : objects.template({ namespace, name: template });
    if (!spec)
      return sharedClaim ? notFound("ResourceClaim", sharedClaim) : notFound("ResourceClaimTemplate", template);

    const { requests = [], constraints = [] } = spec.devices ?? {};
    for (const { exactly, firstAvailable = [] } of requests) {
      const options: DraRequest[] = [];
      for (const option of exactly ? [exactly] : firstAvailable) {
        const deviceClass = objects.deviceClass(option.deviceClassName);
        if (!deviceClass) return notFound("DeviceClass", option.deviceClassName);
        options.push(readRequest(option, deviceClass));
      }
      const [largest] = options.sort((a, b) => sizeOf(b) - sizeOf(a));
      const unknown =
        (sharedClaim && `it names ResourceClaim ${sharedClaim}, which other pods may share`) ||
        (constraints.length > 0 && "its resource claim has constraints") ||
        (!exactly && "its resource claim has firstAvailable") ||
        largest?.unknown;
      if (largest) found.push({ ...largest, sharedClaim, unknown });
    }
  }
  return found;
}

function sizeOf({ gpus }: DraRequest): number {
  return gpus === "all" ? Number.MAX_SAFE_INTEGER : gpus;
}

export function asksForDraGpus(requests: readonly DraRequest[]): boolean {
  return sumBy(requests, sizeOf) > 0;
}

function readRequest(request: ExactDeviceRequest, { metadata, spec }: DeviceClass): DraRequest {
  const { count = 1, allocationMode, adminAccess, tolerations = [] } = request;
  const selectors = [...(spec.selectors ?? []), ...(request.selectors ?? [])].flatMap(
    ({ cel }) => cel?.expression ?? [],
  );
  const unknown = (gpus: DraRequest["gpus"], why: string): DraRequest => ({ gpus, selectors, unknown: why });

  // An administrator's own class counts too, if it selects by the driver.
  const isNvidia = metadata.name === DRA_DRIVER || selectors.some((expression) => expression.includes(DRA_DRIVER));
  if (metadata.name === MIG_CLASS) return unknown(count / MIG_SLICES, "it claims MIG devices");
  if (!isNvidia) return unknown(0, `it claims devices of class ${metadata.name}`);
  if (adminAccess) return unknown(0, "its resource claim has adminAccess");
  if (allocationMode === "All") return unknown("all", "its resource claim has allocationMode All");
  if (tolerations.length > 0) return unknown(count, "its resource claim has tolerations");
  return { gpus: count, selectors };
}
