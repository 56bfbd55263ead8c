import { GpuQueue, isRecord, type Manifest, TrainJob } from "@remuda/core/resources";
import { NVIDIA } from "@remuda/core/workload";
import { z } from "zod";

const trainJobSpec = z.looseObject({
  trainer: z.looseObject({
    numNodes: z.number(),
    resourcesPerNode: z.looseObject({ limits: z.looseObject({}).optional() }),
  }),
});

/**
 * An example, sized for a machine with this many cards. The queue has them all, and each pod of a TrainJob has one.
 * A gang that asks for GPUs takes more than half of them, so that two still cannot run together.
 */
export function forRealCards(example: Manifest, cards: number): Manifest {
  if (example.kind === GpuQueue.kind && isRecord(example.spec))
    return { ...example, spec: { ...example.spec, guaranteed: cards, limit: cards } };
  if (example.kind !== TrainJob.kind) return example;

  const spec = trainJobSpec.parse(example.spec);
  const { trainer } = spec;
  const isGang = trainer.resourcesPerNode.limits?.[NVIDIA.count] !== undefined;
  trainer.numNodes = isGang ? Math.floor(cards / 2) + 1 : Math.min(trainer.numNodes, cards);
  trainer.resourcesPerNode.limits = { [NVIDIA.count]: 1 };
  return { ...example, spec };
}
