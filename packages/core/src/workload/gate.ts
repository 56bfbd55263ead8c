import {
  type Container,
  GANG,
  GANG_GROUP,
  GANG_MEMBER,
  GANG_SHAPE,
  GPU_GATE,
  GPU_REQUEST,
  GPUS_HELD,
  hashJson,
  type PodShape,
  type PodTemplate,
} from "../resources/index.ts";
import { cardRequestsOf, isWhole } from "./card-requests.ts";
import { HAMI_PRIORITY, NVIDIA } from "./gpu-request.ts";
import { withoutNodeName } from "./pinning.ts";

export function shapeDigest(shape: PodShape): string {
  return hashJson(shape, 10);
}

/** Annotations that say what a pod was given. A template copied from a running pod must not bring them along. */
export function isAllocationMark(key: string): boolean {
  return [GANG_MEMBER, GPUS_HELD, GPU_REQUEST].includes(key) || /^hami\.io\/(vgpu-|bind-)/.test(key);
}

/** A copy of a template whose pods wait for the GPU service, and ask their node only for what it advertises. */
export function gated(template: PodTemplate, gang: string, group: string, shape: PodShape): PodTemplate {
  const { metadata, spec } = withoutNodeName(template);
  const counts = new Map(shape.gpus?.map(({ container, count }) => [container, count]));
  const trim = (container: Container): Container => countOnly(withPriority(container), counts.get(container.name));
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
      containers: spec.containers.map(trim),
      ...(spec.initContainers && { initContainers: spec.initContainers.map(trim) }),
    },
  };
}

/** What HAMi's webhook, which booked pods skip, would have done. */
function withPriority(container: Container): Container {
  const priority = container.resources?.limits?.[HAMI_PRIORITY];
  if (priority === undefined) return container;
  return { ...container, env: [{ name: "CUDA_TASK_PRIORITY", value: String(priority) }, ...(container.env ?? [])] };
}

const REPLACED = new Set([...Object.values(NVIDIA), HAMI_PRIORITY]);

function countOnly(container: Container, count: number | undefined): Container {
  if (!container.resources) return container;
  const resources = { ...container.resources };
  for (const list of ["limits", "requests"] as const) {
    const kept = Object.entries(resources[list] ?? {}).filter(([name]) => !REPLACED.has(name));
    if (count) kept.push([NVIDIA.count, String(count)]);
    if (resources[list] || count) resources[list] = Object.fromEntries(kept);
  }
  return { ...container, resources };
}
