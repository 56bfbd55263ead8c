import type { Kube } from "@remuda/core/kube";
import { z } from "zod";
import type { Viewer } from "../access/viewer.ts";
import type { ConsoleOptions } from "../options.ts";

export interface Context {
  /** Has the viewer's rights, and answers lists from watches. */
  kube: Kube;
  viewer: Viewer;
  options: Pick<ConsoleOptions, "prices" | "topologyLevels" | "simulated" | "signIn">;
}

/** What one part of a screen shows. It is read again whenever a list that it read changes. */
export interface View<Params extends z.ZodType = z.ZodType, Value extends object = object> {
  params: Params;
  /** For a view that also changes with time alone. */
  everyMs?: number;
  read(context: Context, params: z.output<Params>): Promise<Value>;
}

export const namespaceName = z
  .string({ error: "is missing" })
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "must be the name of a namespace, such as team-a");

/** With no namespace, all of them. */
export const scope = z.object({ namespace: namespaceName.optional() });

export const workloadRef = z.object({ namespace: namespaceName, kind: z.string(), name: z.string() });
export type WorkloadRef = z.infer<typeof workloadRef>;
