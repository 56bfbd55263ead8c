import type { Labels } from "@remuda/core/resources";

/** What a node's labels say of its cards. A figure that they do not give is 0. */
export interface CardLabels {
  model: string;
  count: number;
  memoryMiB: number;
  /** How many pods share a card by time slices. */
  replicas: number;
}

// Of each list, feature discovery's label comes first, and then those of GKE, Karpenter, EKS and AKS.
const MODEL = [
  "nvidia.com/gpu.product",
  "cloud.google.com/gke-accelerator",
  "karpenter.k8s.aws/instance-gpu-name",
  "eks.amazonaws.com/instance-gpu-name",
  "karpenter.azure.com/sku-gpu-name",
];
const COUNT = ["nvidia.com/gpu.count"];
const MEMORY = [
  "nvidia.com/gpu.memory",
  "karpenter.k8s.aws/instance-gpu-memory",
  "eks.amazonaws.com/instance-gpu-memory",
];
const REPLICAS = ["nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu"];

/** Plain EKS node groups and AKS pools give only `node.kubernetes.io/instance-type`. */
const INSTANCE_TYPES: [RegExp, string][] = [
  [/^g4dn\.|_T4_/i, "T4"],
  [/^g5g\./, "T4G"],
  [/^g5\./, "A10G"],
  [/_A10_/i, "A10"],
  [/^gr?6f?\./, "L4"],
  [/^g6e\./, "L40S"],
  [/^p3(dn)?\.|^Standard_NC\d+r?s_v3$|^Standard_ND40rs_v2$/i, "V100"],
  [/^p4de?\.|_A100_|^Standard_ND96asr_v4$/i, "A100"],
  [/^p5\.|_H100_/i, "H100"],
  [/^p5en?\.|_H200_/i, "H200"],
  [/^p6-b200\./, "B200"],
];

export function cardLabels(labels: Labels = {}): CardLabels {
  const first = (keys: readonly string[]): string | undefined => keys.map((key) => labels[key]).find(Boolean);
  const figure = (keys: readonly string[]): number => Number(/^\d{1,9}$/.exec(first(keys) ?? "")?.[0] ?? 0);
  const instanceType = labels["node.kubernetes.io/instance-type"] ?? "";
  return {
    model: first(MODEL) ?? INSTANCE_TYPES.find(([pattern]) => pattern.test(instanceType))?.[1] ?? "",
    count: figure(COUNT),
    memoryMiB: figure(MEMORY),
    replicas: figure(REPLICAS),
  };
}
