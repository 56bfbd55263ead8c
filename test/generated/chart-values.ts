import { SERVICES } from "@remuda/sandbox";
import { z } from "zod";

const text = z.string();
const strings = z.record(text, text);
const open = z.looseObject({});
const placement = { resources: open, nodeSelector: strings, tolerations: z.array(open), priorityClassName: text };

const service = z
  .strictObject({
    enabled: z.boolean(),
    replicas: z.int().min(0).max(9),
    settings: z.record(text.regex(/^[A-Z][A-Z0-9_]*$/), z.union([text, z.number(), z.boolean()])),
    podAnnotations: strings,
    ...placement,
  })
  .partial();

/** The source of the chart's values.schema.json. */
export const chartValues = z.strictObject({
  global: open.optional(),
  image: z.strictObject({
    repository: text.optional(),
    prefix: text,
    tag: text,
    pullPolicy: z.enum(["Always", "IfNotPresent", "Never"]),
    pullSecrets: z.array(z.strictObject({ name: text })),
  }),
  namespaces: z.array(text.regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/)).meta({ uniqueItems: true }),
  singleProcess: z.boolean().optional(),
  gitOps: z.boolean().optional(),
  openShift: z.boolean().optional(),
  defaults: service,
  services: z.strictObject(Object.fromEntries(SERVICES.map((name) => [name, service.optional()]))),
  gpuWebhook: z.boolean().optional(),
  trainJobProgress: z.boolean().optional(),
  trainJobProgressSecret: text.optional(),
  accelerators: z.array(z.string()).optional(),
  users: z
    .strictObject({ aggregateRoles: z.boolean(), runtimeReaders: z.array(text) })
    .partial()
    .optional(),
  console: z
    .strictObject({
      enabled: z.boolean(),
      url: text.regex(/^(https?:\/\/[^/?#]+\/?)?$/),
      signIn: z.enum(["token", "proxy"]),
      proxy: z.strictObject({ existingSecret: text, userHeader: text, groupsHeader: text }).partial(),
      statusReaders: z.array(text),
      prices: z.record(text, z.number().min(0)),
      replicas: z.int().min(0).max(9),
      ...placement,
    })
    .partial()
    .optional(),
  nats: z.strictObject({
    included: z.boolean(),
    image: text,
    replicas: z.literal([1, 3]),
    storage: z.strictObject({ size: text, className: text.nullish(), persistent: z.boolean().optional() }),
    tls: z.strictObject({ enabled: z.boolean(), existingSecret: text }).partial().optional(),
    existingSecret: text,
    networkPolicy: z.strictObject({ enabled: z.boolean(), from: z.array(open) }),
    external: z.strictObject({
      url: text,
      auth: z.enum(["password", "creds", "none"]),
      tlsSecret: text,
      clientCertificate: z.boolean(),
      streamReplicas: z.int().min(1).max(5),
    }),
    ...placement,
  }),
  monitoring: z.strictObject({
    serviceMonitor: z.boolean(),
    alerts: z.boolean(),
    dashboard: z.boolean(),
    labels: strings,
  }),
  clusterDomain: text,
});
