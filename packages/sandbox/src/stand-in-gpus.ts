export interface StandInGpus {
  gpus?: number;
  gpuModel?: string;
  gpuMemoryMiB?: number;
}

/** The labels that NVIDIA's feature discovery would give a node with such cards. */
export function stockGpuLabels(cards: StandInGpus): Record<string, string> {
  const { gpus = 0, gpuModel = "Stand-in-GPU", gpuMemoryMiB = 24_576 } = cards;
  if (gpus === 0) return {};
  return {
    "nvidia.com/gpu.count": String(gpus),
    "nvidia.com/gpu.product": gpuModel
      .replace(/[^\w. -]/g, "")
      .trim()
      .replace(/ +/g, "-"),
    "nvidia.com/gpu.memory": String(gpuMemoryMiB),
    "nvidia.com/gpu.replicas": "1",
    "nvidia.com/gpu.sharing-strategy": "none",
  };
}
