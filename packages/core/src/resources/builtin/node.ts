import { z } from "zod";
import { builtinKind, clusterScoped } from "../kind.ts";
import { envelope, stringMap } from "../object.ts";
import { builtinConditions } from "./pod.ts";

const schema = z.object({
  ...envelope,
  spec: z
    .object({
      unschedulable: z.boolean().optional(),
      taints: z.array(z.object({ key: z.string(), value: z.string().optional(), effect: z.string() })).optional(),
    })
    .optional(),
  status: z
    .object({
      allocatable: stringMap.optional(),
      capacity: stringMap.optional(),
      addresses: z.array(z.object({ type: z.string(), address: z.string() })).optional(),
      conditions: builtinConditions.optional(),
    })
    .optional(),
});

export type Node = z.infer<typeof schema>;
export const Node = clusterScoped(builtinKind("v1", "Node", "nodes", "trimmed", schema));
