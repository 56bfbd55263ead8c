import {
  durationSetting,
  integerSetting,
  listSetting,
  numberSetting,
  type SettingsOf,
  token,
} from "@remuda/core/service";
import { z } from "zod";
import { FAULT_CONDITIONS } from "./health/faults.ts";
import { HALF_LIFE_SECONDS } from "./scheduler/order/history.ts";

export const settings = {
  GPU_BACKFILL_SECONDS: durationSetting
    .default(600)
    .describe("How long later workloads may go ahead of one that waits for more cards than are free."),
  GPU_SETTLE_SECONDS: durationSetting
    .default(3)
    .describe(
      "How long a card's users must stay the same before its GPUDevice shows them, and how often a queue's figures are written.",
    ),
  GPU_USAGE_HALF_LIFE_SECONDS: integerSetting(1, 366 * 86_400)
    .default(HALF_LIFE_SECONDS)
    .describe("After how long past use counts for half, in the order of queues and of their users."),
  GPU_TOPOLOGY_LEVELS: listSetting(z.array(z.string())).describe(
    "The node labels of the network's levels, widest first, comma-separated. Without it, those of the usual clouds.",
  ),
  GPU_EXPORTER_NAMESPACES: listSetting(z.array(z.string()))
    .transform((given) =>
      given.length > 0 ? given : ["gpu-operator", "nvidia-gpu-operator", "gke-managed-system", "kube-system"],
    )
    .describe(
      "Where [dcgm-exporter's](health.md) pods are, comma-separated. Without it, the namespaces of the GPU Operator and GKE, and `kube-system`.",
    ),
  GPU_EXPORTER_ROUTE: z
    .enum(["pod", "apiserver"])
    .default("pod")
    .describe("Whether they are reached at their `pod` address, or through the `apiserver`."),
  GPU_SCRAPE_SECONDS: numberSetting(0.1, 3600).default(15).describe("The time between readings of the exporters."),
  GPU_FAULT_CONDITIONS: listSetting(
    z.array(z.string().regex(/^[\w./-]+(=(True|False))?$/, "must list conditions as Type or Type=False")),
  )
    .transform((given) => (given.length > 0 ? given : FAULT_CONDITIONS))
    .describe(
      "The node conditions that mean a hardware fault, comma-separated, as `Type` or `Type=False`. Without it, NVSentinel's and EKS's.",
    ),
  GPU_QUARANTINE_PERCENT: numberSetting(0, 100)
    .default(5)
    .describe("The most GPU nodes that are [set aside](health.md#bad-nodes) at once. With 0, none is."),
  GPU_PLACEHOLDER_IMAGE: z
    .string()
    .min(1)
    .default("registry.k8s.io/pause:3.10")
    .describe(
      "The image of the pods that stand in for a waiting gang, for a node autoscaler to see. It is never pulled.",
    ),
  GPU_WEBHOOK: z
    .string()
    .regex(/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/, "must be the name of a Service")
    .optional()
    .describe("Switches the gating webhook on: the name of its Service, Secret and MutatingWebhookConfiguration."),
  GPU_WEBHOOK_PORT: integerSetting(1, 65_535).default(8443).describe("The port that the Service's port 443 leads to."),
  GPU_WEBHOOK_URL: z
    .url({ protocol: /^https$/, error: "must be an https URL" })
    .optional()
    .describe(
      "Where the API server finds the webhook, instead of the Service, if this process runs outside the cluster.",
    ),
};

export type Settings = SettingsOf<typeof settings>;
export const settingsToken = token<Settings>("GPU settings");
