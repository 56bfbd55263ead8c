import { Pod } from "../resources/builtin/pod.ts";
import type { ContainerGpus } from "../resources/gpu/shape.ts";
import {
  type CardSelector,
  InvalidSpec,
  matches,
  type PodShape,
  type PodTemplate,
  podShape,
  readField,
} from "../resources/index.ts";
import { cardRequestsOf, isWhole } from "./card-requests.ts";
import { constrainedSpec, constraintsOf, ifAny } from "./constraints.ts";
import { asksFor, gpuRequestsOf, HAMI_PRIORITY, NVIDIA, readGpuRequests, VOLCANO } from "./gpu-request.ts";
import { requestsOf } from "./requests.ts";

const GPU_RESOURCES = new Set([...Object.values(NVIDIA), HAMI_PRIORITY, VOLCANO.percent]);

/** Every pod is given these tolerations. They decide nothing here, since no node that is not Ready is booked. */
const DEFAULT_TOLERATIONS = new Set(["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]);

/** All that decides where a template's pods fit. What Remuda cannot book is an `InvalidSpec` under `field`. */
export function shapeOf(template: PodTemplate, field: string): PodShape {
  const at = (path: string): string => (field ? `${field}.${path}` : path);
  const { spec } = template;
  if (spec.nodeName) {
    const instead = `use nodeSelector: {kubernetes.io/hostname: ${spec.nodeName}}`;
    throw new InvalidSpec(at("spec.nodeName"), `cannot be set where GPUs are booked; ${instead}`);
  }
  const gpus = readGpuRequests(template, field);
  const early = spec.initContainers?.findIndex((each) => asksFor({ spec: { containers: [each] } }, VOLCANO)) ?? -1;
  if (early >= 0)
    throw new InvalidSpec(
      at(`spec.initContainers[${early}].resources`),
      "Volcano's vGPU plugin serves no init container",
    );
  if (!cardRequestsOf(gpus).every(isWhole))
    refuseEscapes(template, new Set(gpus.map(({ container }) => container)), at);

  const constraints = constraintsOf(readField(constrainedSpec, spec, at("spec")), template.metadata?.labels);
  const shape = shapeFrom(template, gpus, constraints);
  return readField(podShape, { ...shape, priorityClassName: spec.priorityClassName || undefined }, at("spec"));
}

/** The shape of a gated pod that the API server has admitted. `template` is the shape that it was made from. */
export function shapeOfPod(pod: Pod, template: PodShape): PodShape {
  const constraints = constraintsOf(pod.spec, pod.metadata.labels);
  const tolerations = ifAny(constraints.tolerations?.filter(({ key = "" }) => !DEFAULT_TOLERATIONS.has(key)));
  // The gate left only the count of a share in its container.
  const gpus = gpuRequestsOf({ spec: pod.spec }).map(
    (asked) => template.gpus?.find((each) => each.container === asked.container && each.count === asked.count) ?? asked,
  );
  return { ...shapeFrom(pod, gpus, { ...constraints, tolerations }), priorityClassName: template.priorityClassName };
}

function shapeFrom(pod: Pod | PodTemplate, gpus: ContainerGpus[], constraints: PodShape): PodShape {
  const { labels, annotations = {} } = pod.metadata ?? {};
  const requests = Object.entries(requestsOf(pod)).filter(([name, n]) => n > 0 && !GPU_RESOURCES.has(name));
  const repelsItself = constraints.podAntiAffinity?.some(
    (term) => term.labelSelector && matches(labels, term.labelSelector),
  );
  return {
    requests: Object.fromEntries(requests),
    gpus: ifAny(gpus),
    cards: gpus.length > 0 ? cardSelectorOf(annotations) : undefined,
    ...constraints,
    topology: topologyOf(annotations),
    onePerNode: constraints.hostPorts !== undefined || repelsItself || undefined,
  };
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

function topologyOf(annotations: Readonly<Record<string, string>>): PodShape["topology"] {
  const read = (name: string): string | undefined => annotations[`kueue.x-k8s.io/podset-${name}`]?.trim() || undefined;
  const [required, preferred] = [read("required-topology"), read("preferred-topology")];
  return required || preferred ? { required, preferred, group: read("group-name") } : undefined;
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
