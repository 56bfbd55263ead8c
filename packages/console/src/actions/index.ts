import { change } from "./change.ts";
import { rayDashboard } from "./ray-dashboard.ts";
import { dryRun, submit } from "./submit.ts";
import { usageCsv } from "./usage-csv.ts";

export const actions = { change, dryRun, submit, usageCsv, rayDashboard };
export type Actions = typeof actions;
