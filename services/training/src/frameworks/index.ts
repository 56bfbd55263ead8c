import type { TrainingRuntime } from "@remuda/core/resources";
import * as all from "./all.ts";
import type { Framework } from "./framework.ts";

export type { Setup } from "./framework.ts";

/** For a runtime that names no framework: the pods get the job's own fields and nothing more. */
const plain: Framework = { selects: () => true, render: () => ({ patches: [] }) };

export function frameworkOf(runtime: TrainingRuntime): Framework {
  return Object.values<Framework>(all).find((framework) => framework.selects(runtime)) ?? plain;
}
