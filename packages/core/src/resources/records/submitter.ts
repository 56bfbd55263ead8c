import { controllerOf, type ObjectMeta } from "../object.ts";
import { SUBMITTED_BY } from "./marks.ts";

/** The kinds whose RayClusters the ray service makes. The webhook passes over those, so nothing vouches for theirs. */
export const RAY_CLUSTER_OWNERS: readonly string[] = ["RayJob", "RayService"];

/** Who submitted a workload, if that was recorded. */
export function submitterOf(workload: {
  kind: string;
  metadata: Pick<ObjectMeta, "annotations" | "ownerReferences">;
}): string | undefined {
  const isChild = workload.kind === "RayCluster" && RAY_CLUSTER_OWNERS.includes(controllerOf(workload)?.kind ?? "");
  return isChild ? undefined : workload.metadata.annotations?.[SUBMITTED_BY];
}
