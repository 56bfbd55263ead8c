import { gpus } from "./gpus.ts";
import { cardHistory, overview } from "./overview.ts";
import { queues } from "./queues.ts";
import { health, rights, session } from "./session.ts";
import { usage } from "./usage.ts";
import { utilization } from "./utilization.ts";
import { manifest, workload } from "./workload.ts";
import { workloads } from "./workloads.ts";

export const views = {
  session,
  health,
  rights,
  overview,
  cardHistory,
  gpus,
  queues,
  workloads,
  workload,
  manifest,
  utilization,
  usage,
};
export type Views = typeof views;
