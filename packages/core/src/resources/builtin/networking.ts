import { z } from "zod";
import { openObject } from "../fields.ts";
import { builtinKind } from "../kind.ts";
import { envelope } from "../object.ts";

const policy = z.object({ ...envelope, spec: openObject.optional() });

export type NetworkPolicy = z.infer<typeof policy>;
export const NetworkPolicy = builtinKind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", "trimmed", policy);

const GATEWAY_API = "gateway.networking.k8s.io/v1";

const conditions = z.array(
  z.object({
    type: z.string(),
    status: z.string(),
    message: z.string().optional(),
    observedGeneration: z.number().optional(),
  }),
);

const gateway = z.object({
  ...envelope,
  spec: z.object({ gatewayClassName: z.string() }),
  status: z.object({ conditions: conditions.optional() }).optional(),
});

export type Gateway = z.infer<typeof gateway>;
export const Gateway = builtinKind(GATEWAY_API, "Gateway", "gateways", "trimmed", gateway);

const backend = z.object({ name: z.string(), port: z.number().optional(), weight: z.number().optional() });
const parent = z.object({ parentRef: z.object({ name: z.string() }), conditions: conditions.optional() });
const route = z.object({
  ...envelope,
  spec: z.object({ rules: z.array(z.object({ backendRefs: z.array(backend).optional() })).optional() }),
  status: z.object({ parents: z.array(parent).nullish() }).optional(),
});

export type HTTPRoute = z.infer<typeof route>;
export const HTTPRoute = builtinKind(GATEWAY_API, "HTTPRoute", "httproutes", "trimmed", route);
