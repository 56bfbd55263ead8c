import {
  AITrainingJob,
  JobSet,
  type Kind,
  type Manifest,
  RayCluster,
  RayJob,
  RayService,
  TrainJob,
} from "@remuda/core/resources";
import { aiJob, replicas } from "./elastic.ts";
import { rayCluster, rayJob, rayService } from "./ray-manifests.ts";
import { group, jobSet, runtime, trainer, trainJob } from "./training.ts";

/** How to make a workload of one kind, with `count` pods of one card each. `pod` is added to every pod's spec. */
export interface KindCase {
  kind: Kind;
  manifests: (name: string, count: number, pod: Record<string, unknown>) => Manifest[];
  /** A merge patch of the spec that the API server accepts and the controller does not, and one that undoes it. */
  badEdit: { field: string; breaks: object; mends: object };
}

const cluster = (name: string, count: number, pod: Record<string, unknown>) =>
  rayCluster(name).head({ pod }).workers("w", count, { gpus: 1, pod });
const badHead = (labels: string | null) => ({ headGroupSpec: { rayStartParams: { labels } } });
const badPlacement = (value: string | null) => ({
  annotations: { "alpha.jobset.sigs.k8s.io/exclusive-topology": value },
});

/** The kinds that book GPUs themselves. */
export const BOOKING_KINDS: KindCase[] = [
  {
    kind: RayCluster,
    manifests: (...args) => [cluster(...args).manifest()],
    badEdit: { field: "rayStartParams.labels", breaks: badHead("x"), mends: badHead(null) },
  },
  {
    kind: TrainJob,
    manifests(name, count, pod) {
      const template = runtime(name).groups(trainer().pod(pod));
      return [template.build(), trainJob(name).using(template).nodes(count).gpus(1).build()];
    },
    badEdit: { field: "spec.annotations", breaks: badPlacement("no label"), mends: badPlacement(null) },
  },
  {
    kind: AITrainingJob,
    manifests: (name, count, pod) => [aiJob(name).role("w", replicas(count).gpus(1).pod(pod)).build()],
    badEdit: {
      field: "spec.restartingExitCode",
      breaks: { restartingExitCode: "oom" },
      mends: { restartingExitCode: null },
    },
  },
];

/** It books GPUs itself too, but the first release did not run it. */
export const JOB_SET: KindCase = {
  kind: JobSet,
  manifests: (name, count, pod) => [jobSet(name, group("w").replicas(count).gpus(1).pod(pod)).build()],
  badEdit: {
    field: "spec.coordinator",
    breaks: { coordinator: { replicatedJob: "nobody" } },
    mends: { coordinator: null },
  },
};

/** The kinds that run on a RayCluster of their own. */
export const OWNING_KINDS: KindCase[] = [
  {
    kind: RayJob,
    manifests: (name, ...rest) => [
      rayJob(name)
        .mode("HTTPMode")
        .cluster(cluster(name, ...rest))
        .manifest(),
    ],
    badEdit: { field: "spec.runtimeEnvYAML", breaks: { runtimeEnvYAML: "- a" }, mends: { runtimeEnvYAML: null } },
  },
  {
    kind: RayService,
    manifests: (name, ...rest) => [
      rayService(name)
        .cluster(cluster(name, ...rest))
        .manifest(),
    ],
    badEdit: {
      field: "spec.upgradeStrategy.type",
      breaks: { upgradeStrategy: { type: "Soon" } },
      mends: { upgradeStrategy: null },
    },
  },
];

export const HIGH_PRIORITY =
  "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}";
