import { z } from "zod";
import { int64 } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope } from "../object.ts";
import { attempt } from "./queue.ts";

const schema = z
  .object({
    ...envelope,
    spec: z.object({
      attempts: z.array(attempt).describe("The claims that the last writer may admit, each at this version only."),
      writes: int64.describe("How often the list has been written."),
    }),
  })
  .describe("Keeps two processes from booking GPUs at once. Remuda writes it. The bookings are in the GpuClaims.");

export type GpuLedger = z.infer<typeof schema>;
export const GpuLedger = defineKind({
  group: "remuda.dev",
  version: "v1alpha1",
  kind: "GpuLedger",
  plural: "gpuledgers",
  namespaced: false,
  mirror: "none",
  schema,
  crd: {},
});
