// The work of the demo.
import type { Pod } from "@remuda/core/resources";
import type { Team } from "./cluster.ts";

/** A label on a job and its pods: what they pretend to do. */
export const BEHAVIOUR = "sandbox.remuda.dev/behaviour";
export type Behaviour = "trains" | "finishes" | "idles" | "runs-out-of-memory" | "fails";

export function behaviourOf({ metadata }: Pod): string {
  return metadata.labels?.[BEHAVIOUR] ?? "finishes";
}

export interface DemoJob {
  team: Team;
  user: string;
  name: string;
  model: "H100" | "A100" | "L4";
  nodes: number;
  /** On each node. */
  gpus: number;
  behaviour: Behaviour;
  timeLimit?: string;
  sweep?: string[];
}

function job(
  team: Team,
  user: string,
  name: string,
  size: `${number}x${number} ${DemoJob["model"]}`,
  behaviour: Behaviour,
  timeLimit = "12h",
): DemoJob {
  const [nodes, gpus] = size.split(/[x ]/).map(Number);
  const model = (["H100", "A100"] as const).find((each) => size.endsWith(each)) ?? "L4";
  return { team, user, name, model, nodes: nodes ?? 1, gpus: gpus ?? 1, behaviour, timeLimit };
}

/** They fill the cluster, and language borrows. */
export const FIRST: DemoJob[] = [
  job("language", "amara", "llm-70b-pretrain", "8x8 H100", "trains", "3d"),
  job("language", "jonas", "llm-8b-long-context", "4x8 H100", "trains", "20h"),
  job("language", "mei", "reward-model", "2x8 H100", "trains", "6h"),
  job("language", "jonas", "tokenizer-ablation", "2x8 H100", "trains", "8h"),
  job("vision", "priya", "vit-g-pretrain", "4x8 A100", "trains", "2d"),
  job("vision", "tomas", "segmenter-debug", "1x8 A100", "idles"),
  job("robotics", "kenji", "grasp-policy", "2x8 A100", "trains", "9h"),
  job("robotics", "sofia", "sim-to-real", "2x4 A100", "runs-out-of-memory"),
  job("speech", "noor", "asr-multilingual", "3x8 A100", "trains", "5h"),
  job("speech", "liam", "tts-finetune", "1x2 A100", "fails"),
  { ...job("search", "elena", "ranker-lr", "1x2 A100", "finishes", "1h"), sweep: ["lr=1e-3,3e-4,1e-4", "seed=1..4"] },
  job("search", "omar", "embeddings", "1x4 A100", "trains", "4h"),
  job("search", "omar", "query-notebook", "1x0.25 L4", "idles"),
  job("search", "elena", "rerank-eval", "3x0.5 L4", "trains", "3h"),
  job("vision", "tomas", "labelling-model", "1x0.5 L4", "trains"),
  job("speech", "liam", "wake-word", "1x3 L4", "trains", "2h"),
];

/** The first takes its guarantee back from a borrower. The others wait, and one can never start. */
export const SECOND: DemoJob[] = [
  job("robotics", "sofia", "world-model", "2x8 H100", "trains", "10h"),
  job("language", "mei", "llm-8b-distil", "4x8 A100", "trains", "16h"),
  job("speech", "noor", "asr-streaming", "2x8 A100", "trains", "6h"),
  job("vision", "priya", "video-diffusion", "12x8 H100", "trains", "2d"),
];

const PASSING = [
  job("vision", "tomas", "detector-eval", "1x2 A100", "finishes", "20m"),
  job("search", "omar", "index-refresh", "1x1 L4", "finishes", "20m"),
  job("speech", "liam", "vocoder-test", "1x1 A100", "finishes", "20m"),
  job("language", "amara", "checkpoint-eval", "1x2 L4", "finishes", "20m"),
];

/** The nth of the short jobs that keep arriving. */
export function passingJob(n: number): DemoJob[] {
  return PASSING.filter((_, i) => i === n % PASSING.length).map((each) => ({ ...each, name: `${each.name}-${n + 1}` }));
}
