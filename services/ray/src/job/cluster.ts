import type { Manifest, RayCluster, RayClusterSpec, RayJob } from "@remuda/core/resources";
import { AVOID_NODES, avoidedBy } from "@remuda/core/workload";
import { needsOf, SUBMITTER_NEEDS } from "../batch/gang.ts";
import { readHead } from "../cluster/groups.ts";
import { NO_NEW_HEAD } from "../cluster/plan.ts";
import { SUBMITTER_TEMPLATE } from "../cluster/pod-sets.ts";
import { meaningHash } from "../cluster/spec-hash.ts";
import { SUBMISSION_MODE } from "../names.ts";
import { ownedCluster } from "../owned-cluster.ts";
import { type SubmitterOptions, submitterBase, withSidecar } from "./submitter.ts";
import { gpuSubmitter } from "./submitter-booking.ts";

/** A digest of the `rayClusterSpec` that a cluster was made from. */
const MADE_FROM = "remuda.dev/made-from";

export function attemptCluster(job: RayJob, template: RayClusterSpec, submitter: SubmitterOptions): Manifest {
  const { submissionMode } = job.spec;
  const sidecar = submissionMode === "SidecarMode";
  const withGpus = gpuSubmitter(job, submitter);
  const needs =
    submitter.joinsGang && submissionMode === "K8sJobMode" && needsOf(submitterBase(readHead(template), submitter));
  return ownedCluster(job, sidecar ? withSidecar(template, submitter) : template, {
    name: submitter.status.rayClusterName ?? "",
    labels: { [SUBMISSION_MODE]: submissionMode },
    annotations: {
      [MADE_FROM]: meaningHash(template),
      ...(job.status?.lifecycle?.failedNodes && { [AVOID_NODES]: avoidedBy(job).join(",") }),
      ...(sidecar && { [NO_NEW_HEAD]: "true" }),
      ...(withGpus && { [SUBMITTER_TEMPLATE]: JSON.stringify(withGpus) }),
      ...(needs && { [SUBMITTER_NEEDS]: JSON.stringify(needs) }),
    },
  });
}

export function isMadeFromOlderSpec({ spec }: RayJob, { metadata }: RayCluster): boolean {
  const made = metadata.annotations?.[MADE_FROM];
  return made !== undefined && spec.rayClusterSpec !== undefined && made !== meaningHash(spec.rayClusterSpec);
}

/** The patch that gives back a submitter's GPUs, and its room in a PodGroup, once its job has ended, unless it has been made. */
export function withoutSubmitter({ metadata }: RayCluster): object | undefined {
  return metadata.annotations?.[SUBMITTER_TEMPLATE] || metadata.annotations?.[SUBMITTER_NEEDS]
    ? { metadata: { annotations: { [SUBMITTER_TEMPLATE]: null, [SUBMITTER_NEEDS]: null } } }
    : undefined;
}

/** The patch of the DeleteWorkers policy, unless it has been made. */
export function withoutWorkers({ spec: { workerGroupSpecs = [] } }: RayCluster): object | undefined {
  if (workerGroupSpecs.every(({ suspend }) => suspend)) return undefined;
  return { spec: { workerGroupSpecs: workerGroupSpecs.map((group) => ({ ...group, suspend: true })) } };
}
