import {
  type Container,
  GANG,
  GANG_GROUP,
  GANG_MEMBER,
  GANG_SHAPE,
  GPU_GATE,
  GPU_REQUEST,
  GPUS_HELD,
  type GpuQueue,
  hashJson,
  type PodShape,
  type PodTemplate,
} from "../resources/index.ts";
import { cardRequestsOf, isWhole } from "./card-requests.ts";
import { asksFor, asksForCards, HAMI_PRIORITY, NVIDIA, VOLCANO } from "./gpu-request.ts";
import { withoutNodeName } from "./pinning.ts";

export function shapeDigest(shape: PodShape): string {
  return hashJson(shape, 10);
}

/** Annotations that say what a pod was given. A template copied from a running pod must not bring them along. */
export function isAllocationMark(key: string): boolean {
  const isPlugins = /^(hami\.io\/(vgpu-|bind-)|volcano\.sh\/(vgpu-(node|time|ids-new)$|bind-|devices-to-allocate$))/;
  return [GANG_MEMBER, GPUS_HELD, GPU_REQUEST].includes(key) || isPlugins.test(key);
}

/** A copy of a template whose pods wait for the GPU service, and ask their node only for what it advertises. */
export function gated(template: PodTemplate, gang: string, group: string, shape: PodShape): PodTemplate {
  const { metadata, spec } = withoutNodeName(template);
  const counts = new Map(shape.gpus?.map(({ container, count }) => [container, count]));
  const countedAs = asksFor(template, VOLCANO) ? VOLCANO.count : NVIDIA.count;
  const trim = (container: Container): Container =>
    countOnly(withPriority(container), countedAs, counts.get(container.name));
  const gates = (spec.schedulingGates ?? []).filter(({ name }) => name !== GPU_GATE);
  return {
    ...template,
    metadata: {
      ...metadata,
      labels: { ...metadata?.labels, [GANG]: gang, ...(shape.gpus && { "hami.io/webhook": "ignore" }) },
      annotations: {
        ...Object.fromEntries(Object.entries(metadata?.annotations ?? {}).filter(([key]) => !isAllocationMark(key))),
        [GANG_GROUP]: group,
        [GANG_SHAPE]: shapeDigest(shape),
        ...(!cardRequestsOf(shape.gpus ?? []).every(isWhole) && { [GPU_REQUEST]: JSON.stringify(shape.gpus) }),
      },
    },
    spec: {
      ...spec,
      schedulingGates: [...gates, { name: GPU_GATE }],
      // Volcano's scheduler would choose cards of its own, if it is there at all.
      ...(countedAs === VOLCANO.count && spec.schedulerName === "volcano" && { schedulerName: "default-scheduler" }),
      containers: spec.containers.map(trim),
      ...(spec.initContainers && { initContainers: spec.initContainers.map(trim) }),
    },
  };
}

/** HAMi's webhook can be set to do the same, but booked pods skip it. */
export function withRuntimeClass(template: PodTemplate, queue: GpuQueue | undefined): PodTemplate {
  const runtimeClassName = queue?.spec.runtimeClassName;
  if (!runtimeClassName || template.spec.runtimeClassName || !asksForCards(template)) return template;
  return { ...template, spec: { ...template.spec, runtimeClassName } };
}

/** What HAMi's webhook, which booked pods skip, would have done. */
function withPriority(container: Container): Container {
  const priority = container.resources?.limits?.[HAMI_PRIORITY];
  if (priority === undefined) return container;
  return { ...container, env: [{ name: "CUDA_TASK_PRIORITY", value: String(priority) }, ...(container.env ?? [])] };
}

const REPLACED = new Set([...Object.values(NVIDIA), HAMI_PRIORITY, VOLCANO.count, VOLCANO.percent]);

function countOnly(container: Container, countedAs: string, count: number | undefined): Container {
  if (!container.resources) return container;
  const resources = { ...container.resources };
  for (const list of ["limits", "requests"] as const) {
    const kept = Object.entries(resources[list] ?? {}).filter(([name]) => !REPLACED.has(name));
    if (count) kept.push([countedAs, String(count)]);
    if (resources[list] || count) resources[list] = Object.fromEntries(kept);
  }
  return { ...container, resources };
}
