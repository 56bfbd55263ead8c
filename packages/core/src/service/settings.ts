import { z } from "zod";
import { parseDuration } from "../resources/index.ts";

const optional = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);

/** A number within bounds, from the text of a variable. */
export function numberSetting(least: number, most: number): z.ZodCoercedNumber {
  const error = `must be a number from ${least} to ${most}`;
  return z.coerce.number({ error }).min(least, error).max(most, error);
}

export function integerSetting(least: number, most: number): z.ZodCoercedNumber {
  return numberSetting(least, most).int("must be a whole number");
}

export const booleanSetting = z.stringbool({ error: "must be true or false" });

/** `90s`, `12h`, `7d` or seconds, as `parseDuration` gives it. */
export const durationSetting = z.string().transform((text, context) => {
  const duration = parseDuration(text);
  if (duration === undefined) context.addIssue("must be a duration such as 90s, 12h or 7d, or a number of seconds");
  return duration ?? z.NEVER;
});

const split = z.string().transform((list) => list.split(",").map((item) => item.trim()));

/** A comma-separated list, which is empty unless given. */
export function listSetting<Items extends z.ZodType<unknown[], string[]>>(
  items: Items,
): z.ZodDefault<z.ZodPipe<typeof split, Items>> {
  // An empty list is one of any item.
  return split.pipe(items).default([] as never);
}

const namespace = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "must be the name of a namespace");
const extendedResource = z
  .string()
  .regex(/^(?!nvidia\.com\/gpu$)[a-z0-9.-]+\/[\w.-]+$/, "must be another vendor's resource, such as example.com/npu");
const SERVER = /^((nats|tls):\/\/)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?$/i;

export const commonSettings = {
  KUBECONFIG: optional(
    "Cluster credentials. Without it, the pod's service account is used, and never `~/.kube/config`.",
  ),
  NATS_URL: z
    .string({ error: "is required, for example nats://127.0.0.1:4222" })
    .refine(
      (url) => url.split(",").every((server) => SERVER.test(server.trim())),
      "must be nats://host:port, comma-separated, with no credentials",
    )
    .describe("NATS servers, comma-separated."),
  NATS_USER: optional("The user in the account that holds the mirror."),
  NATS_PASSWORD: optional("That user's password."),
  NATS_CREDS_FILE: optional("A credentials file, instead of that password."),
  NATS_EVENTS_USER: optional(
    "The user in the account that holds events. Without one, the first connection serves both.",
  ),
  NATS_EVENTS_PASSWORD: optional("That user's password."),
  NATS_EVENTS_CREDS_FILE: optional("A credentials file, instead of that password."),
  NATS_CA_FILE: optional("The authority that signed the servers' certificates. Setting it requires TLS."),
  NATS_CERT_FILE: optional("A client certificate."),
  NATS_KEY_FILE: optional("That certificate's key."),
  NAMESPACES: listSetting(z.array(namespace)).describe(
    "The only namespaces to serve, comma-separated. Give every service the same list.",
  ),
  ACCELERATORS: listSetting(z.array(extendedResource)).describe(
    "More resources to queue and charge as one card each, comma-separated. Give every service the same list.",
  ),
  POD_NAMESPACE: namespace.default("remuda-system").describe("Where the service's Lease lives."),
  LEASE_SECONDS: integerSetting(1, 3600).default(10).describe("How long a dead leader blocks its standby."),
  HTTP_HOST: optional("The address of `/healthz`, `/readyz` and `/metrics`. Without it, all addresses."),
  HTTP_PORT: integerSetting(0, 65_535).default(8080).describe("Their port."),
  LOG_LEVEL: z.enum(["debug", "info", "warn", "error"]).default("info").describe("`debug`, `info`, `warn` or `error`."),
};

export type SettingsOf<Shape extends z.ZodRawShape> = z.infer<z.ZodObject<Shape>>;
export type CommonSettings = SettingsOf<typeof commonSettings>;

export class BadSettings extends Error {
  override readonly name = "BadSettings";
}

/** Reads settings from the environment, where an empty variable is an absent one. Errors name variables, never values. */
export function readSettings<Shape extends z.ZodRawShape>(
  shape: Shape,
  environment: NodeJS.ProcessEnv,
): SettingsOf<Shape> {
  const given = Object.keys(shape).map((name) => [name, environment[name]?.trim() ? environment[name] : undefined]);
  const result = z.object(shape).safeParse(Object.fromEntries(given));
  if (result.success) return result.data;
  throw new BadSettings(
    [...new Set(result.error.issues.map(({ path, message }) => `${String(path[0])}: ${message}`))].join("; "),
  );
}
