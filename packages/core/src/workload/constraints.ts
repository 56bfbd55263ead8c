import { z } from "zod";
import type { PodAffinityTerm } from "../resources/builtin/scheduling.ts";
import { containerPorts, schedulingFields } from "../resources/builtin/scheduling.ts";
import type { HostPort, PodShape } from "../resources/gpu/shape.ts";
import { sameJson } from "../resources/json.ts";
import type { Labels, Requirement } from "../resources/selector.ts";

const container = z.object({ restartPolicy: z.string().optional(), ports: containerPorts.optional() });

/** What `constraintsOf` reads of a pod's spec. A cached pod has it already, and a template is parsed with it. */
export const constrainedSpec = z.object({
  ...schedulingFields,
  initContainers: z.array(container).optional(),
  containers: z.array(container),
});
type Spec = z.infer<typeof constrainedSpec>;

type Term = Pick<PodAffinityTerm, "labelSelector"> & {
  matchLabelKeys?: string[] | undefined;
  mismatchLabelKeys?: string[] | undefined;
};

/** The part of a shape that says where a pod may run, and where it would rather. */
export function constraintsOf(spec: Spec, labels: Labels = {}): PodShape {
  const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const resolve = <T extends Term>(term: T) => withLabelKeys(term, labels);
  const preferred = (affinity: typeof podAffinity, sign: number) =>
    (affinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ weight, podAffinityTerm }) => ({
      ...resolve(podAffinityTerm),
      weight: sign * weight,
    }));
  const volumes = spec.volumes ?? [];
  return {
    nodeSelector: spec.nodeSelector,
    nodeAffinity: nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    preferredNodes: ifAny(nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution),
    tolerations: spec.tolerations,
    hostPorts: ifAny(hostPortsOf(spec)),
    podAffinity: ifAny(podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.map(resolve)),
    podAntiAffinity: ifAny(podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.map(resolve)),
    preferredPods: ifAny([...preferred(podAffinity, 1), ...preferred(podAntiAffinity, -1)]),
    spread: ifAny(spec.topologySpreadConstraints?.map(resolve)),
    volumeClaims: ifAny(volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? [])),
    ephemeralVolumes: ifAny(volumes.flatMap(({ ephemeral }) => ephemeral?.volumeClaimTemplate.spec ?? [])),
    resourceClaims: ifAny(spec.resourceClaims),
  };
}

export function ifAny<T>(items: T[] | undefined): T[] | undefined {
  return items?.length ? items : undefined;
}

/** On the host's network every port is a host port. Of init containers, only sidecars keep theirs. */
function hostPortsOf({ hostNetwork, initContainers = [], containers }: Spec): HostPort[] {
  const lasting = [...initContainers.filter(({ restartPolicy }) => restartPolicy === "Always"), ...containers];
  return lasting
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ containerPort, hostPort, hostIP, protocol }) => {
      const port = hostPort || (hostNetwork && containerPort);
      return port
        ? { port, protocol: protocol || "TCP", ip: hostIP === "0.0.0.0" ? undefined : hostIP || undefined }
        : [];
    });
}

/** Moves `matchLabelKeys` and `mismatchLabelKeys` into the selector, unless the API server has done so. */
function withLabelKeys<T extends Term>(
  { matchLabelKeys = [], mismatchLabelKeys = [], ...term }: T,
  labels: Labels,
): Omit<T, "matchLabelKeys" | "mismatchLabelKeys"> {
  const own = term.labelSelector?.matchExpressions ?? [];
  const requirements = (keys: string[], operator: string): Requirement[] =>
    keys.filter((key) => Object.hasOwn(labels, key)).map((key) => ({ key, operator, values: [labels[key] ?? ""] }));
  const added = [...requirements(matchLabelKeys, "In"), ...requirements(mismatchLabelKeys, "NotIn")].filter(
    (requirement) => !own.some((each) => sameJson(each, requirement)),
  );
  if (!term.labelSelector || added.length === 0) return term;
  return { ...term, labelSelector: { ...term.labelSelector, matchExpressions: [...own, ...added] } };
}
