import { z } from "zod";
import {
  type CardSelector,
  InvalidSpec,
  matches,
  type PodShape,
  type PodTemplate,
  podShape,
  readField,
  stringMap,
} from "../resources/index.ts";
import { cardRequestsOf, isWhole } from "./card-requests.ts";
import { NVIDIA, readGpuRequests } from "./gpu-request.ts";
import { requestsOf } from "./requests.ts";

const GPU_RESOURCES = new Set(Object.values(NVIDIA));

/** All that decides where a template's pods fit. What Remuda cannot book is an `InvalidSpec` under `field`. */
export function shapeOf(template: PodTemplate, field: string): PodShape {
  const at = (path: string): string => (field ? `${field}.${path}` : path);
  const { spec } = template;
  if (spec.nodeName) {
    const instead = `use nodeSelector: {kubernetes.io/hostname: ${spec.nodeName}}`;
    throw new InvalidSpec(at("spec.nodeName"), `cannot be set where GPUs are booked; ${instead}`);
  }
  const gpus = readGpuRequests(template, field);
  if (!cardRequestsOf(gpus).every(isWhole))
    refuseEscapes(template, new Set(gpus.map(({ container }) => container)), at);

  const requests = Object.entries(requestsOf(template)).filter(([name, n]) => n > 0 && !GPU_RESOURCES.has(name));
  const shape: PodShape = {
    requests: Object.fromEntries(requests),
    gpus: gpus.length > 0 ? gpus : undefined,
    cards: gpus.length > 0 ? cardSelectorOf(template.metadata?.annotations ?? {}) : undefined,
    nodeSelector: spec.nodeSelector,
    nodeAffinity: spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    tolerations: spec.tolerations,
    onePerNode: usesHostPorts(template) || repelsItself(template) || undefined,
    priorityClassName: spec.priorityClassName || undefined,
  };
  // Parsing drops the fields of tolerations and terms that the claim's CRD does not have.
  return readField(podShape, shape, at("spec"));
}

/** HAMi's limiter is cooperative, so a container that could step around it would take from its neighbours. */
function refuseEscapes({ spec }: PodTemplate, users: ReadonlySet<string>, at: (path: string) => string): void {
  for (const list of ["initContainers", "containers"] as const) {
    for (const [index, { name, securityContext, env = [] }] of (spec[list] ?? []).entries()) {
      if (!users.has(name)) continue;
      const switchedOff = env.findIndex((each) => each.name === "CUDA_DISABLE_CONTROL" && each.value !== "false");
      const path = securityContext?.privileged
        ? "securityContext.privileged"
        : switchedOff >= 0 && `env[${switchedOff}]`;
      if (!path) continue;
      const problem = "would lift the limits of a shared card; remove it, or ask for whole cards";
      throw new InvalidSpec(at(`spec.${list}[${index}].${path}`), problem);
    }
  }
}

function cardSelectorOf(annotations: Readonly<Record<string, string>>): CardSelector | undefined {
  const list = (name: string): string[] | undefined => {
    const names = (annotations[`nvidia.com/${name}`] ?? "").split(",").map((name) => name.trim());
    return names.some(Boolean) ? names.filter(Boolean) : undefined;
  };
  const selector = {
    models: list("use-gputype"),
    notModels: list("nouse-gputype"),
    uuids: list("use-gpuuuid"),
    notUuids: list("nouse-gpuuuid"),
    sameNuma: annotations["nvidia.com/numa-bind"] === "true" || undefined,
  };
  return Object.values(selector).some(Boolean) ? selector : undefined;
}

function usesHostPorts({ spec }: PodTemplate): boolean {
  return spec.containers.some(({ ports = [] }) => ports.some((port) => spec.hostNetwork === true || port.hostPort));
}

const requirement = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() });
const labelSelector = z.object({
  matchLabels: stringMap.optional(),
  matchExpressions: z.array(requirement).optional(),
});
const antiAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z.array(z.object({ labelSelector: labelSelector.optional() })),
});

function repelsItself({ metadata, spec }: PodTemplate): boolean {
  const terms = antiAffinity.safeParse(spec.affinity?.podAntiAffinity).data;
  return (terms?.requiredDuringSchedulingIgnoredDuringExecution ?? []).some(
    (term) => term.labelSelector && matches(metadata?.labels, term.labelSelector),
  );
}
