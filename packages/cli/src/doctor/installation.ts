import { builtinKind, envelope, type Kind } from "@remuda/core/resources";
import { z } from "zod";
import type { Session } from "../session.ts";

/** Selects the objects of the Helm chart. */
export const OF_THE_CHART = "app.kubernetes.io/name=remuda";
export const OF_ITS_NATS = `${OF_THE_CHART},app.kubernetes.io/component=nats`;

const container = z.object({ env: z.array(z.object({ name: z.string(), value: z.string().optional() })).optional() });
const podSpec = z.object({
  securityContext: z.object({ runAsUser: z.number().optional() }).optional(),
  containers: z.array(container),
});
const condition = z.object({ type: z.string(), status: z.string(), message: z.string().optional() });
const schema = z.object({
  ...envelope,
  spec: z.object({ replicas: z.number(), template: z.object({ spec: podSpec }) }),
  status: z.object({ replicas: z.number().optional(), conditions: z.array(condition).optional() }).optional(),
});

/** One of the chart's Deployments, or NATS's StatefulSet. */
export type Component = z.infer<typeof schema>;

const KINDS: Kind<Component>[] = [
  builtinKind("apps/v1", "Deployment", "deployments", "none", schema),
  builtinKind("apps/v1", "StatefulSet", "statefulsets", "none", schema),
];

/** Empty before an install, and where Remuda runs without the chart. */
export async function listComponents(session: Session): Promise<Component[]> {
  return (await Promise.all(KINDS.map((kind) => session.list(kind, { labelSelector: OF_THE_CHART })))).flat();
}

/** A setting of a service, whether the service has the pod to itself or shares it. */
export function settingOf({ spec }: Component, service: string, setting: string): string | undefined {
  const env = spec.template.spec.containers.flatMap((each) => each.env ?? []);
  const valueOf = (wanted: string): string | undefined => env.findLast(({ name }) => name === wanted)?.value;
  return valueOf(`${service.toUpperCase()}__${setting}`) ?? valueOf(setting);
}
