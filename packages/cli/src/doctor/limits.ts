import { builtinKind, clusterScoped, envelope, GpuQueue } from "@remuda/core/resources";
import { z } from "zod";
import type { Session } from "../session.ts";
import { type CheckResult, ok, warning } from "./finding.ts";

const GATING_WEBHOOK = "gpu.remuda.dev";

const configuration = z.object({ ...envelope, webhooks: z.array(z.object({ name: z.string() })).optional() });
const WebhookConfiguration = clusterScoped(
  builtinKind(
    "admissionregistration.k8s.io/v1",
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
    "none",
    configuration,
  ),
);

/** Whether the queues' limits bind pods that Remuda does not make. */
export async function checkLimits(session: Session): Promise<CheckResult> {
  const [queues, configurations] = await Promise.all([session.list(GpuQueue), session.list(WebhookConfiguration)]);
  if (queues.length === 0) return ok("there is no GpuQueue");
  const isGated = configurations.some(({ webhooks = [] }) => webhooks.some(({ name }) => name === GATING_WEBHOOK));
  return isGated
    ? ok("the gating webhook holds back plain Jobs and pods")
    : warning(
        "limits are not enforced on plain Jobs and pods, as the gating webhook is off; set gpuWebhook: true in the chart",
      );
}
