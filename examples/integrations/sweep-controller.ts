// Two kinds of your own. A Sweep runs one TrainJob for each learning rate, through a generating handler. An Ensemble
// runs its own pods, and through the workload contract gets a GPU queue, a gang start, preemption and events.

import { createOnly, kept } from "@remuda/core/apply";
import { createFactory, registerGeneratingHandler, watchFeed } from "@remuda/core/controller";
import { Kube } from "@remuda/core/kube";
import {
  CustomResourceDefinition,
  conditions,
  defineKind,
  envelope,
  isDeleting,
  isFinished,
  lifecycle,
  nameSuffix,
  openObject,
  orInvalid,
  Pod,
  type PodTemplate,
  readPodTemplate,
  TrainJob,
  toCrd,
} from "@remuda/core/resources";
import { firstPodProblem, isPodFinished, isPodReady, registerWorkload } from "@remuda/core/workload";
import { z } from "zod";

const Sweep = defineKind({
  group: "example.com",
  version: "v1",
  kind: "Sweep",
  plural: "sweeps",
  schema: z.object({
    ...envelope,
    spec: z.object({ runtime: z.string(), learningRates: z.array(z.string()).max(100) }),
    status: z.object({ succeeded: z.int().optional(), conditions: conditions.optional() }).optional(),
  }),
  crd: { columns: [{ name: "Succeeded", type: "integer", jsonPath: ".status.succeeded" }] },
});

const Ensemble = defineKind({
  group: "example.com",
  version: "v1",
  kind: "Ensemble",
  plural: "ensembles",
  schema: z.object({
    ...envelope,
    spec: z.object({ size: z.int().min(1).max(100), template: openObject }),
    status: z.object({ lifecycle: lifecycle.optional() }).optional(),
  }),
  crd: { columns: [{ name: "Phase", type: "string", jsonPath: ".status.lifecycle.phase" }] },
});

const kube = Kube.connect({ kubeconfig: process.env.KUBECONFIG }, { name: "sweep-controller" });
for (const kind of [Sweep, Ensemble]) await kube.client(CustomResourceDefinition).apply(toCrd(kind));

const factory = createFactory({ kube, feed: watchFeed(kube, console), log: console });
const jobs = factory.training.trainJob.cache;

registerGeneratingHandler(factory.for(Sweep), { set: "trials", kinds: [TrainJob], condition: "Ready" }, (sweep) => ({
  children: sweep.spec.learningRates.map((rate) => {
    const metadata = { name: `${sweep.metadata.name}-${nameSuffix(rate)}` };
    const trainer = { env: [{ name: "LEARNING_RATE", value: rate }] };
    const spec = { runtimeRef: { name: sweep.spec.runtime }, trainer };
    return createOnly(TrainJob, metadata, () => ({ metadata, spec }));
  }),
  status: { succeeded: jobs.ownedBy(sweep).filter(({ status }) => status?.lifecycle?.phase === "Succeeded").length },
}));

const pods = factory.core.pod.cache;

registerWorkload(factory.for(Ensemble), {
  childSet: { set: "ensemble", kinds: [Pod] },

  observe: (workload, now) => ({
    workload,
    now,
    spec: orInvalid(() => readPodTemplate(workload.spec.template, "spec.template")),
    hasPods: pods.ownedBy(workload).length > 0,
  }),

  // Once it has ended it keeps its finished pods, for their logs, and gives its GPUs back.
  decide({ workload }) {
    const own = pods.ownedBy(workload);
    if (isFinished(workload.status?.lifecycle))
      return { children: own.filter(isPodFinished).map((pod) => kept(Pod, pod)) };
    // A pod that is being deleted, as in a preemption, exits because it was told to.
    const phases = own.filter((pod) => !isDeleting(pod)).map(({ status }) => status?.phase);
    if (phases.includes("Failed")) return { update: { phase: "Failed", ...firstPodProblem(own) } };
    const succeeded = phases.filter((phase) => phase === "Succeeded").length;
    return succeeded >= workload.spec.size ? { update: { phase: "Succeeded" } } : undefined;
  },

  podSets: ({ workload }, template: PodTemplate) => [
    { name: "model", template, field: "spec.template", count: workload.spec.size },
  ],

  // It is granted no pods while it waits, nor once it is preempted.
  run({ workload }, template, booking) {
    const { metadata, spec } = booking.prepare("model", template);
    const names = Array.from({ length: booking.granted("model") }, (_, i) => `${workload.metadata.name}-${i}`);
    const started = pods.ownedBy(workload).filter((pod) => isPodReady(pod) || isPodFinished(pod)).length;
    return {
      children: names.map((name) =>
        createOnly(Pod, { name }, () => ({
          metadata: { ...metadata, name },
          spec: { ...spec, restartPolicy: "Never" },
        })),
      ),
      update: { phase: started >= workload.spec.size ? "Running" : "Pending" },
    };
  },
});

await factory.start(new AbortController().signal);
