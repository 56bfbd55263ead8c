import { durationSetting, integerSetting, type SettingsOf, token } from "@remuda/core/service";
import { z } from "zod";

export const settings = {
  GPU_BACKFILL_SECONDS: durationSetting
    .default(600)
    .describe("How long later workloads may go ahead of one that waits for more cards than are free."),
  GPU_SETTLE_SECONDS: durationSetting
    .default(3)
    .describe(
      "How long a card's users must stay the same before its GPUDevice shows them, and how often a queue's figures are written.",
    ),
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
