import type { z } from "zod";
import type { RayDashboards } from "../http/ray-dashboards.ts";
import type { Context } from "../views/view.ts";

export interface ActionContext extends Context {
  /** Absent where the console has no other origin to serve them from. */
  dashboards: RayDashboards | undefined;
}

/** Something that a page asks for once. Its `kube` reads live. */
export interface Action<Params extends z.ZodType = z.ZodType, Value extends object = object> {
  params: Params;
  run(context: ActionContext, params: z.output<Params>): Promise<Value>;
}
