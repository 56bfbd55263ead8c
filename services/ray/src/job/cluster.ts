import type { Manifest, RayCluster, RayClusterSpec, RayJob, RayJobStatus } from "@remuda/core/resources";
import { NO_NEW_HEAD } from "../cluster/plan.ts";
import { meaningHash } from "../cluster/spec-hash.ts";
import { SUBMISSION_MODE } from "../names.ts";
import { ownedCluster } from "../owned-cluster.ts";
import type { Work } from "./submission.ts";
import { withSidecar } from "./submitter.ts";

/** A digest of the `rayClusterSpec` that a cluster was made from. */
const MADE_FROM = "remuda.dev/made-from";

export function attemptCluster(
  job: RayJob,
  template: RayClusterSpec,
  work: Work,
  status: RayJobStatus,
  login: boolean,
): Manifest {
  const { submissionMode } = job.spec;
  const sidecar = submissionMode === "SidecarMode";
  const spec = sidecar ? withSidecar(template, work, status, login) : template;
  return ownedCluster(job, status.rayClusterName ?? "", spec, {
    labels: { [SUBMISSION_MODE]: submissionMode },
    annotations: { [MADE_FROM]: meaningHash(template), ...(sidecar && { [NO_NEW_HEAD]: "true" }) },
  });
}

export function isMadeFromOlderSpec({ spec }: RayJob, { metadata }: RayCluster): boolean {
  const made = metadata.annotations?.[MADE_FROM];
  return made !== undefined && spec.rayClusterSpec !== undefined && made !== meaningHash(spec.rayClusterSpec);
}

/** The patch of the DeleteWorkers policy, unless it has been made. */
export function withoutWorkers({ spec: { workerGroupSpecs = [] } }: RayCluster): object | undefined {
  if (workerGroupSpecs.every(({ suspend }) => suspend)) return undefined;
  return { spec: { workerGroupSpecs: workerGroupSpecs.map((group) => ({ ...group, suspend: true })) } };
}
