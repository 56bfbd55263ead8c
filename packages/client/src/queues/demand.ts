import { isRecord, type Manifest, TrainJob } from "@remuda/core/resources";
import { gpusOf } from "@remuda/core/workload";
import { z } from "zod";

/** Pods that are alike, and must start together with the rest of their workload. */
export interface PodDemand {
  count: number;
  /** Of each pod. */
  gpus: number;
  models: string[] | undefined;
}

export const USE_GPU_TYPE = "nvidia.com/use-gputype";

const amounts = z.record(z.string(), z.union([z.string(), z.number()])).optional();
const annotations = z.record(z.string(), z.string()).optional();
const template = z.object({
  metadata: z.object({ annotations }).optional(),
  spec: z.object({
    containers: z.array(
      z.object({
        name: z.string().default(""),
        resources: z.object({ requests: amounts, limits: amounts }).optional(),
      }),
    ),
  }),
});
type Template = z.infer<typeof template>;
type Pods = { count: number; pod: Template };

/** The fewest pods with which a workload starts. A TrainJob needs its runtime for whatever it does not set itself. */
export function demandOf(workload: Manifest, runtimeSpec?: unknown): PodDemand[] {
  const pods = workload.kind === TrainJob.kind ? trainingPods(workload.spec, runtimeSpec) : podsIn(workload.spec, 1);
  return pods.map(({ count, pod }) => {
    const models = pod.metadata?.annotations?.[USE_GPU_TYPE]?.split(",").map((model) => model.trim());
    return { count, gpus: gpusOf(pod), models };
  });
}

/** Every other kind holds pod templates under `template`, beside the numbers that multiply them. */
function podsIn(value: unknown, times: number): Pods[] {
  if (Array.isArray(value)) return value.flatMap((item) => podsIn(item, times));
  if (!isRecord(value)) return [];
  const count =
    times * Number(value.minReplicas ?? value.replicas ?? value.parallelism ?? 1) * Number(value.numOfHosts ?? 1);
  const pod = template.safeParse(value.template).data;
  return pod ? [{ count, pod }] : Object.values(value).flatMap((field) => podsIn(field, count));
}

const trainJobSpec = z.object({
  trainer: z
    .object({
      numNodes: z.number().optional(),
      resourcesPerNode: z.object({ requests: amounts, limits: amounts }).optional(),
    })
    .optional(),
});

const withNodes = z.object({ mlPolicy: z.object({ numNodes: z.number() }) });

function trainingPods(spec: unknown, runtimeSpec: unknown): Pods[] {
  const { numNodes = withNodes.safeParse(runtimeSpec).data?.mlPolicy.numNodes ?? 1, resourcesPerNode } =
    trainJobSpec.parse(spec).trainer ?? {};
  const base = podsIn(runtimeSpec, 1).findLast(({ pod }) =>
    pod.spec.containers.some(({ name }) => name === "node"),
  )?.pod;
  const own = base?.spec.containers.find(({ name }) => name === "node")?.resources;
  const limits = { ...own?.requests, ...own?.limits, ...resourcesPerNode?.requests, ...resourcesPerNode?.limits };
  const metadata = { annotations: { ...base?.metadata?.annotations, ...modelIn(spec) } };
  return [{ count: numNodes, pod: { metadata, spec: { containers: [{ name: "node", resources: { limits } }] } } }];
}

/** The model annotation, in whichever generation of overrides a TrainJob sets it. */
function modelIn(value: unknown): Record<string, string> {
  if (isRecord(value) && typeof value[USE_GPU_TYPE] === "string") return { [USE_GPU_TYPE]: value[USE_GPU_TYPE] };
  return typeof value === "object" && value ? Object.assign({}, ...Object.values(value).map(modelIn)) : {};
}
