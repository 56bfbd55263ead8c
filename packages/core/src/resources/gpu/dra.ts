import { z } from "zod";
import { builtinKind, clusterScoped } from "../kind.ts";
import { envelope } from "../object.ts";

const API = "resource.k8s.io/v1";

const device = z.object({
  name: z.string(),
  attributes: z.record(z.string(), z.object({ string: z.string().optional() })).optional(),
  capacity: z.record(z.string(), z.object({ value: z.string() })).optional(),
});

const slice = z.object({
  ...envelope,
  spec: z.object({
    driver: z.string(),
    nodeName: z.string().optional(),
    pool: z.object({ name: z.string(), generation: z.number(), resourceSliceCount: z.number() }),
    devices: z.array(device).optional(),
  }),
});

export type ResourceSlice = z.infer<typeof slice>;
export const ResourceSlice = clusterScoped(builtinKind(API, "ResourceSlice", "resourceslices", "trimmed", slice));

const result = z.object({ driver: z.string(), pool: z.string(), device: z.string() });

const claim = z.object({
  ...envelope,
  status: z
    .object({
      allocation: z.object({ devices: z.object({ results: z.array(result).optional() }).optional() }).optional(),
      reservedFor: z.array(z.object({ resource: z.string(), name: z.string() })).optional(),
    })
    .optional(),
});

export type ResourceClaim = z.infer<typeof claim>;
export const ResourceClaim = builtinKind(API, "ResourceClaim", "resourceclaims", "trimmed", claim);
