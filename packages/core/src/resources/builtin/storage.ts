import { z } from "zod";
import { builtinKind, clusterScoped } from "../kind.ts";
import { envelope } from "../object.ts";
import { nodeSelector } from "./scheduling.ts";

const claim = z.object({
  ...envelope,
  spec: z
    .object({
      accessModes: z.array(z.string()).optional(),
      storageClassName: z.string().optional(),
      volumeName: z.string().optional(),
    })
    .optional(),
});
export type PersistentVolumeClaim = z.infer<typeof claim>;
export const PersistentVolumeClaim = builtinKind(
  "v1",
  "PersistentVolumeClaim",
  "persistentvolumeclaims",
  "trimmed",
  claim,
);

const volume = z.object({
  ...envelope,
  spec: z.object({ nodeAffinity: z.object({ required: nodeSelector.optional() }).optional() }),
});
export type PersistentVolume = z.infer<typeof volume>;
export const PersistentVolume = clusterScoped(
  builtinKind("v1", "PersistentVolume", "persistentvolumes", "trimmed", volume),
);

const topology = z.object({
  matchLabelExpressions: z.array(z.object({ key: z.string(), values: z.array(z.string()) })).optional(),
});
const storageClass = z.object({
  ...envelope,
  provisioner: z.string(),
  volumeBindingMode: z.string().optional(),
  allowedTopologies: z.array(topology).optional(),
});
export type StorageClass = z.infer<typeof storageClass>;
export const StorageClass = clusterScoped(
  builtinKind("storage.k8s.io/v1", "StorageClass", "storageclasses", "trimmed", storageClass),
);
