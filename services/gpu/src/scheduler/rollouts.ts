import { type GpuClaim, oncePerObject } from "@remuda/core/resources";
import type { WorkloadInfo } from "./workload-info.ts";

function deploymentOf({ metadata, spec }: GpuClaim): string {
  return `${metadata.namespace}/${spec.workload?.name}`;
}

/** By Deployment, the revisions whose pods hold GPUs. */
const runningRevisions = oncePerObject((workloads: readonly WorkloadInfo[]) => {
  const revisions = new Map<string, Set<string>>();
  for (const { claim, state } of workloads) {
    const revision = claim.spec.workload?.revision;
    if (!revision || state !== "admitted") continue;
    revisions.set(deploymentOf(claim), (revisions.get(deploymentOf(claim)) ?? new Set<string>()).add(revision));
  }
  return revisions;
});

/** The name of a waiting pod's Deployment, if pods of another of its revisions hold GPUs. */
export function rolloutOf({ claim }: WorkloadInfo, workloads: readonly WorkloadInfo[]): string | undefined {
  const { name, revision } = claim.spec.workload ?? {};
  if (!revision) return undefined;
  const running = runningRevisions(workloads).get(deploymentOf(claim)) ?? [];
  return [...running].some((other) => other !== revision) ? name : undefined;
}
