import { z } from "zod";
import { builtinKind, clusterScoped } from "../kind.ts";
import { envelope } from "../object.ts";

const API = "resource.k8s.io/v1";

const attribute = z.object({
  string: z.string().optional(),
  int: z.number().optional(),
  bool: z.boolean().optional(),
  version: z.string().optional(),
});

const device = z.object({
  name: z.string(),
  attributes: z.record(z.string(), attribute).optional(),
  capacity: z.record(z.string(), z.object({ value: z.string() })).optional(),
  taints: z.array(z.object({ effect: z.string() })).optional(),
});
export type DraDevice = z.infer<typeof device>;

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

const selectors = z.array(z.object({ cel: z.object({ expression: z.string() }).optional() })).optional();

const exactRequest = z.object({
  deviceClassName: z.string(),
  selectors,
  allocationMode: z.string().optional(),
  count: z.number().optional(),
  adminAccess: z.boolean().optional(),
  tolerations: z.array(z.object({})).optional(),
});
export type ExactDeviceRequest = z.infer<typeof exactRequest>;

const request = z.object({
  name: z.string(),
  exactly: exactRequest.optional(),
  firstAvailable: z.array(exactRequest).optional(),
});

const claimSpec = z.object({
  devices: z
    .object({ requests: z.array(request).optional(), constraints: z.array(z.object({})).optional() })
    .optional(),
});
export type ResourceClaimSpec = z.infer<typeof claimSpec>;

const claim = z.object({
  ...envelope,
  spec: claimSpec.optional(),
  status: z
    .object({
      allocation: z.object({ devices: z.object({ results: z.array(result).optional() }).optional() }).optional(),
      reservedFor: z.array(z.object({ resource: z.string(), name: z.string() })).optional(),
    })
    .optional(),
});

export type ResourceClaim = z.infer<typeof claim>;
export const ResourceClaim = builtinKind(API, "ResourceClaim", "resourceclaims", "trimmed", claim);

const template = z.object({ ...envelope, spec: z.object({ spec: claimSpec }) });

export type ResourceClaimTemplate = z.infer<typeof template>;
export const ResourceClaimTemplate = builtinKind(
  API,
  "ResourceClaimTemplate",
  "resourceclaimtemplates",
  "trimmed",
  template,
);

const deviceClass = z.object({ ...envelope, spec: z.object({ selectors }) });

export type DeviceClass = z.infer<typeof deviceClass>;
export const DeviceClass = clusterScoped(builtinKind(API, "DeviceClass", "deviceclasses", "trimmed", deviceClass));
