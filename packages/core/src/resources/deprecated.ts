import type { ConditionUpdate } from "./conditions.ts";
import type { LifecycleUpdate } from "./lifecycle.ts";

/** @deprecated Use `ConditionUpdate`. */
export type Verdict = ConditionUpdate;
/** @deprecated Use `LifecycleUpdate`. */
export type Standing = LifecycleUpdate;
