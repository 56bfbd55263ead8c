import { setFlagsFromString } from "node:v8";
import type { ServiceDefinition } from "@remuda/core/service";
import { SERVICES, type ServiceName } from "@remuda/sandbox";
import type { z } from "zod";
import type { Session } from "../session.ts";

/** Loaded on demand, so that no other command pays for them. */
const DEFINITIONS: Record<ServiceName, () => Promise<{ service: ServiceDefinition<z.ZodRawShape> }>> = {
  watcher: () => import("@remuda/watcher"),
  ray: () => import("@remuda/ray"),
  training: () => import("@remuda/training"),
  gpu: () => import("@remuda/gpu"),
  gc: () => import("@remuda/gc"),
};

/** Like a service's own process, it never turns to `~/.kube/config`. */
export async function serve({ options }: Session, names: readonly ServiceName[]): Promise<never> {
  if (options.context) throw new Error("serve takes no --context; give it a kubeconfig with that as its current one");
  if (options.namespace) throw new Error("serve takes no --namespace; name the namespaces to serve in NAMESPACES");
  if (options.kubeconfig) process.env.KUBECONFIG = options.kubeconfig;
  if (options.natsUrl) process.env.NATS_URL = options.natsUrl;

  const wanted = SERVICES.filter((name) => names.length === 0 || names.includes(name));
  // Services share a process to save memory. V8 then collects garbage sooner, and gives back what it frees.
  if (wanted.length > 1) setFlagsFromString("--optimize-for-size");
  const { runServices } = await import("@remuda/core/service");
  const modules = await Promise.all(wanted.map((name) => DEFINITIONS[name]()));
  return runServices(modules.map(({ service }) => service));
}
