// A controller for a kind of your own: a Sweep runs one TrainJob for each learning rate, and counts those that succeed.
import { createOnly } from "@remuda/core/apply";
import { createFactory, registerGeneratingHandler, watchFeed } from "@remuda/core/controller";
import { Kube } from "@remuda/core/kube";
import {
  CustomResourceDefinition,
  conditions,
  defineKind,
  envelope,
  nameSuffix,
  TrainJob,
  toCrd,
} from "@remuda/core/resources";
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

const kube = Kube.connect({ kubeconfig: process.env.KUBECONFIG }, { name: "sweep-controller" });
await kube.client(CustomResourceDefinition).apply(toCrd(Sweep));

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

await factory.start(new AbortController().signal);
