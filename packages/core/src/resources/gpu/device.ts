import { z } from "zod";
import { int32, int64 } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { lifecycle } from "../lifecycle.ts";
import { envelope } from "../object.ts";
import { measured } from "./measured.ts";
import { attempt } from "./queue.ts";

export const DEVICE_NODE = "gpustack.llmos.ai/node-name";

const hold = z.object({
  claim: attempt,
  member: z.string().describe("The id of the claim's member."),
  gang: z.string(),
  workload: z.string().describe("The claim's owner, as Kind/name."),
  queue: z.string().optional(),
  memoryMiB: int32,
  cores: int32,
  gpus: z.number().describe("The share of the card, from 0 to 1."),
});
export type Hold = z.infer<typeof hold>;

const user = z.object({
  name: z.string().describe("namespace/name"),
  memReq: int32.optional().describe("MiB."),
  memPercentageReq: int32.optional(),
  coresReq: int32.optional(),
  unbooked: z.boolean().optional().describe("The pod has no hold: Remuda counts it and never evicts it."),
});
export type DeviceUser = z.infer<typeof user>;

const text = z.string().optional();

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: text,
  message: text,
  lastUpdateTime: text,
  lastTransitionTime: text,
});

const status = z.object({
  nodeName: text,
  internalIP: text,
  uuid: text.describe("Absent under the stock plugin, which does not tell its cards apart."),
  index: int64.optional(),
  vendor: text,
  devName: text,
  maxCount: int32.optional().describe("How many containers may share it."),
  vram: int32.optional().describe("MiB."),
  vramUsed: int32.optional().describe("MiB booked or requested, not measured."),
  cudaCores: int32.optional().describe("CUDA cores, where the model is known."),
  devCores: int32.optional().describe("The compute on offer, in percent of the card."),
  numa: int64.optional(),
  health: z.boolean().optional(),
  state: text.describe(
    "Healthy, Unhealthy, Unknown while its plugin restarts, or Offline with no Ready node or no plugin.",
  ),
  pods: z.array(user).optional(),
  conditions: z.array(condition).optional(),
  source: z.enum(["Stock", "HAMi", "Volcano", "DRA"]).optional().describe("What reported the card."),
  used: z.number().optional().describe("The share of the card that is taken, from 0 to 1."),
  usedBy: text.describe("The workloads that hold it and the unbooked pods on it, comma-separated."),
  holds: z.array(hold).optional().describe("What is booked on this card. It trails the GpuClaims by a few seconds."),
  measured: measured.optional().describe("Its real utilisation and memory. Absent without an exporter."),
  fault: z
    .object({
      reason: z.string(),
      message: z.string(),
      from: z.enum(["Exporter", "NodeCondition"]),
      since: z.string().optional().describe("When it was first seen."),
      mayBeOld: z
        .boolean()
        .optional()
        .describe("The exporter's first reading had it already, so what runs on the card is not stopped for it."),
      pods: z.array(z.string()).optional().describe("Under the stock plugin, the pods that the exporter saw on it."),
    })
    .optional()
    .describe("What is wrong with its hardware."),
  cordoned: z.boolean().optional().describe("Its node is cordoned, as for a drain."),
  lifecycle: lifecycle.optional(),
});
export type DeviceStatus = z.infer<typeof status>;
export type CardFault = NonNullable<DeviceStatus["fault"]>;

const schema = z
  .object({ ...envelope, spec: z.object({}).optional(), status: status.optional() })
  .describe("One GPU card, and what is booked on it.");

export type GpuDevice = z.infer<typeof schema>;
export const GpuDevice = defineKind({
  group: "gpustack.llmos.ai",
  version: "v1",
  kind: "GPUDevice",
  plural: "gpudevices",
  namespaced: false,
  schema,
  crd: {
    columns: [
      { name: "Node Name", type: "string", jsonPath: ".status.nodeName" },
      { name: "Vendor", type: "string", jsonPath: ".status.vendor" },
      { name: "Device Name", type: "string", jsonPath: ".status.devName" },
      { name: "Vram", type: "integer", jsonPath: ".status.vram" },
      { name: "Vram Used", type: "integer", jsonPath: ".status.vramUsed" },
      { name: "Index", type: "integer", jsonPath: ".status.index" },
      { name: "Status", type: "string", jsonPath: ".status.state" },
      { name: "Used By", type: "string", jsonPath: ".status.usedBy" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  },
});
