import { z } from "zod";
import { builtinKind } from "../kind.ts";
import { envelope, stringMap } from "../object.ts";

const port = z.object({
  name: z.string().optional(),
  port: z.number(),
  targetPort: z.union([z.number(), z.string()]).optional(),
  nodePort: z.number().optional(),
  protocol: z.string().optional(),
  appProtocol: z.string().optional(),
});

const service = z.object({
  ...envelope,
  spec: z.object({
    type: z.string().optional(),
    clusterIP: z.string().optional(),
    selector: stringMap.optional(),
    ports: z.array(port).optional(),
    publishNotReadyAddresses: z.boolean().optional(),
  }),
});

export type Service = z.infer<typeof service>;
export const Service = builtinKind("v1", "Service", "services", "trimmed", service);

const endpoint = z.object({
  conditions: z.object({ ready: z.boolean().optional() }).optional(),
  targetRef: z.object({ name: z.string().optional(), uid: z.string().optional() }).optional(),
});
const slice = z.object({ ...envelope, endpoints: z.array(endpoint).nullish() });

export type EndpointSlice = z.infer<typeof slice>;
export const EndpointSlice = builtinKind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", "trimmed", slice);
