import { RayCluster } from "./cluster.ts";
import { RayCronJob } from "./cron-job.ts";
import { RayJob } from "./job.ts";
import { RayService } from "./service.ts";

export * from "./cluster.ts";
export * from "./cluster-spec.ts";
export * from "./cron-job.ts";
export * from "./job.ts";
export { MULTIKUEUE } from "./rules.ts";
export * from "./service.ts";

export const rayKinds = { rayCluster: RayCluster, rayJob: RayJob, rayService: RayService, rayCronJob: RayCronJob };
