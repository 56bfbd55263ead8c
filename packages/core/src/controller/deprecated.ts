import type { Runnable, SharedControllers } from "./controller.ts";
import { ControllerSet } from "./controller-set.ts";
import type { ControllersOptions } from "./options.ts";

/** @deprecated Use `SharedControllers`. */
export type Controllers = SharedControllers;
/** @deprecated Use `createFactory`. */
export const Controllers: new (options: ControllersOptions) => SharedControllers = ControllerSet;
/** @deprecated Use `Runnable`. */
export type Duty = Runnable;
