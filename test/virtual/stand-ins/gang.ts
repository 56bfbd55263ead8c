import { createOnly, kept } from "@remuda/core/apply";
import type { Factory } from "@remuda/core/controller";
import { defineKind, envelope, isDeleting, lifecycle, Pod, type PodTemplate } from "@remuda/core/resources";
import { isPodReady, registerWorkload } from "@remuda/core/workload";
import { z } from "zod";

const spec = z.object({
  count: z.int(),
  /** Set if it is elastic. */
  minCount: z.int().optional(),
  /** For each pod: whole cards, or 0.5 for half of one. */
  gpus: z.number(),
  /** Without it, admission gives the pod a default. */
  cpus: z.int().optional(),
  /** The only model that it runs on. */
  model: z.string().optional(),
  priorityClassName: z.string().optional(),
  graceSeconds: z.int(),
});
const schema = z.object({ ...envelope, spec, status: z.object({ lifecycle: lifecycle.optional() }).optional() });

/** A stand-in workload kind: one group of pods, which has succeeded once any of them has. */
export type Gang = z.infer<typeof schema>;
export const Gang = defineKind({ group: "test.remuda.dev", version: "v1", kind: "Gang", plural: "gangs", schema });

export const MODEL = "nvidia.com/gpu.product";

function templateOf({ gpus, cpus, model, priorityClassName, graceSeconds }: Gang["spec"]): PodTemplate {
  const limits: Record<string, string> =
    gpus < 1 ? { "nvidia.com/gpumem-percentage": `${100 * gpus}` } : { "nvidia.com/gpu": `${gpus}` };
  return {
    spec: {
      containers: [{ name: "main", resources: { limits, ...(cpus && { requests: { cpu: `${cpus}` } }) } }],
      ...(model && { nodeSelector: { [MODEL]: model } }),
      ...(priorityClassName && { priorityClassName }),
      terminationGracePeriodSeconds: graceSeconds,
    },
  };
}

/** Registers the kind with the reconciler that every real workload kind uses. */
export function registerGangs(factory: Factory) {
  const pods = factory.core.pod.cache;
  registerWorkload(factory.for(Gang), {
    childSet: { set: "gang", kinds: [Pod] },
    observe(workload, now) {
      const own = pods.ownedBy(workload);
      return { workload, spec: workload.spec, own, hasPods: own.length > 0, now };
    },
    decide({ workload, own }) {
      if (workload.status?.lifecycle?.phase === "Succeeded") return { children: [] };
      return own.some(({ status }) => status?.phase === "Succeeded") ? { update: { phase: "Succeeded" } } : undefined;
    },
    podSets(_, wanted: Gang["spec"]) {
      const { count, minCount } = wanted;
      const step = minCount === undefined ? undefined : 1;
      return [{ name: "main", field: "spec", template: templateOf(wanted), count, minCount, step }];
    },
    run({ workload, own }, wanted, booking) {
      const granted = booking.granted("main");
      const staying = own.filter((pod) => !isDeleting(pod) && !booking.isPreempted?.(pod)).slice(0, granted);
      const children = staying.map((pod) => kept(Pod, pod));
      for (let index = 0; children.length < granted; index++) {
        const name = `${workload.metadata.name}-${index}`;
        if (own.some(({ metadata }) => metadata.name === name)) continue;
        const { metadata, spec } = booking.prepare("main", templateOf(wanted));
        children.push(createOnly(Pod, { name }, () => ({ metadata: { ...metadata, name }, spec })));
      }
      return { children, update: { phase: staying.some(isPodReady) ? "Running" : "Pending" } };
    },
  });
}
