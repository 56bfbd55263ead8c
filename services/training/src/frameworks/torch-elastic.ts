import { type EnvVar, InvalidSpec } from "@remuda/core/resources";
import { MOST_PODS } from "../engine/sizes.ts";
import { fieldOf, type Group } from "../template/outline.ts";
import { envOf, isUnderKueue, PORT, type Setup } from "./framework.ts";
import { isTorchtune } from "./torchtune.ts";

type Source = Pick<Setup, "job" | "runtime">;

export interface NodeRange {
  min: number;
  max: number;
}

/** What fixes the size of a job whose runtime has an `elasticPolicy`, if anything does. */
export function whyNotElastic({ job, runtime }: Source): string | undefined {
  const { mlPolicy, podGroupPolicy } = runtime.spec ?? {};
  const { minNodes, maxNodes } = mlPolicy?.torch?.elasticPolicy ?? {};
  if (minNodes === undefined && maxNodes === undefined) return "it has neither minNodes nor maxNodes";
  if ((job.spec.trainer?.numNodes ?? mlPolicy?.numNodes) !== undefined) return "numNodes is set";
  if (isUnderKueue(job) || podGroupPolicy) return "another scheduler admits the job at a fixed size";
  return isTorchtune(job) ? "torchtune has a fixed size" : undefined;
}

/** The sizes between which the job grows and shrinks, if it does. */
export function nodeRangeOf(source: Source): NodeRange | undefined {
  const policy = source.runtime.spec?.mlPolicy?.torch?.elasticPolicy;
  if (!policy || whyNotElastic(source)) return undefined;
  const { minNodes: min = 1, maxNodes: max = min } = policy;
  if (min >= 1 && max >= min && max <= MOST_PODS) return { min, max };
  const field = fieldOf(source.runtime, "spec.mlPolicy.torch.elasticPolicy");
  throw new InvalidSpec(field, `has ${min} to ${max} nodes, and needs 1 <= minNodes <= maxNodes <= ${MOST_PODS}`);
}

/** The nodes meet at the first one, and torchrun gives out the ranks anew each time that one joins or leaves. */
export function elasticEnv({ job, runtime, addressOf }: Setup, trainer: Group, { min, max }: NodeRange): EnvVar[] {
  // A node that leaves fails the others' workers, and torchrun's own default allows them no restart.
  const { maxRestarts = 100 } = runtime.spec?.mlPolicy?.torch?.elasticPolicy ?? {};
  return envOf({
    PET_NNODES: `${min}:${max}`,
    PET_RDZV_BACKEND: "c10d",
    PET_RDZV_ENDPOINT: `${addressOf(trainer)}:${PORT}`,
    PET_RDZV_ID: job.metadata.name,
    PET_MAX_RESTARTS: maxRestarts,
    // With the shared store, the first node announces its address only once, so a node that joins later waits in vain.
    TORCH_DISABLE_SHARE_RDZV_TCP_STORE: 1,
  });
}
