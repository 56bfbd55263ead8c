import type { TrainingRuntime } from "@remuda/core/resources";
import * as all from "./all.ts";
import type { Framework } from "./framework.ts";
import { plain } from "./plain.ts";

export type { Setup } from "./framework.ts";

export function frameworkOf(runtime: TrainingRuntime): Framework {
  return Object.values<Framework>(all).find((framework) => framework.selects(runtime)) ?? plain;
}
