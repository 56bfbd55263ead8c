import { InvalidSpec, type TrainJob } from "@remuda/core/resources";
import { MOST_PODS } from "../engine/sizes.ts";
import { fieldOf, type Outline } from "../template/outline.ts";

export function checkCount(count: number, field: string): number {
  if (count >= 1 && count <= MOST_PODS) return count;
  throw new InvalidSpec(field, `is ${count}, and must be from 1 to ${MOST_PODS}`);
}

/** The number of nodes that the job or its runtime asks for, if either does. */
export function nodesOf({ spec }: TrainJob, { runtime }: Outline): number | undefined {
  const policy = runtime.spec?.mlPolicy;
  if (spec.trainer?.numNodes !== undefined) return checkCount(spec.trainer.numNodes, "spec.trainer.numNodes");
  return policy && checkCount(policy.numNodes ?? 1, fieldOf(runtime, "spec.mlPolicy.numNodes"));
}
