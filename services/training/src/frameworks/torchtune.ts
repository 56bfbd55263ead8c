import { InvalidSpec, refuseIf, sameJson, type TrainJob } from "@remuda/core/resources";
import type { Group } from "../template/outline.ts";
import { gpusOf } from "./devices.ts";
import { nodeContainer, PORT, type Setup } from "./framework.ts";

const ENTRYPOINT = ["tune", "run"];
const MULTINODE_MODEL = "llama3_3/70B";
const MODELS = ["llama3_2/1B", "llama3_2/3B", MULTINODE_MODEL, "qwen2_5/1.5B"];
/** Settings that must agree with where the runtime's initializers put their files. */
const RUNTIME_PATHS = ["output_dir=", "tokenizer.path=", "tokenizer.merges_file=", "checkpointer.checkpoint_dir="];

type Method = "full" | "lora" | "qlora";

export function isTorchtune({ spec }: TrainJob): boolean {
  return sameJson(spec.trainer?.command, ENTRYPOINT);
}

/** Completes `tune run` with the recipe and config that suit the model, the method and the hardware. */
export function torchtuneCommand(setup: Setup, trainer: Group, processes: string | number): string[] {
  const { job, nodes, addressOf } = setup;
  const args = job.spec.trainer?.args ?? [];
  const node = nodeContainer(trainer);
  const model = modelOf(job.spec.runtimeRef.name);
  const method = methodOf(args);
  const single = nodes === 1 && (processes === 1 || gpusOf(setup, trainer) === 1);
  check({ model, method, nodes, single, args });

  const recipe = `${method === "full" ? "full" : "lora"}_finetune_${single ? "single_device" : "distributed"}`;
  const config = `${model}_${method}${single ? "_single_device" : nodes > 1 ? "_multinode" : ""}`;
  const endpoint = single ? [] : [`--rdzv_endpoint=${addressOf(trainer)}:${PORT}`];
  return [...ENTRYPOINT, ...endpoint, recipe, "--config", config, ...(node?.command ?? []).filter(isRuntimePath)];
}

/** `torchtune-llama3.2-1b` gives `llama3_2/1B`. */
function modelOf(runtimeName: string): string {
  const [, family = "", size = "", ...rest] = runtimeName.split("-");
  const model = `${family.replaceAll(".", "_")}/${size.toUpperCase()}`;
  if (rest.length === 0 && MODELS.includes(model)) return model;
  const problem = `must be like torchtune-llama3.2-1b for tune run, and name one of ${MODELS.join(", ")}`;
  throw new InvalidSpec("spec.runtimeRef.name", problem);
}

function methodOf(args: readonly string[]): Method {
  const isOn = (setting: string): boolean => args.some((arg) => arg.toLowerCase() === `model.${setting}=true`);
  if (isOn("quantize_base") && !isOn("use_dora")) return "qlora";
  return args.some((arg) => arg.includes("model.lora_attn_modules")) ? "lora" : "full";
}

function isRuntimePath(arg: string): boolean {
  return RUNTIME_PATHS.some((prefix) => arg.startsWith(prefix));
}

function check(run: { model: string; method: Method; nodes: number; single: boolean; args: readonly string[] }): void {
  const { model, method, nodes, single, args } = run;
  const multinode = `torchtune uses several nodes only to tune ${MULTINODE_MODEL} in full`;
  refuseIf(nodes > 1 && (model !== MULTINODE_MODEL || method !== "full"), "spec.trainer.numNodes", multinode);
  if (method === "qlora") {
    refuseIf(model.startsWith("qwen"), "spec.trainer.args", `torchtune has no QLoRA config for ${model}`);
    const needsSingle = `QLoRA on ${model} needs a single GPU or a single process`;
    refuseIf(model.startsWith("llama3_2") && !single, "spec.trainer.args", needsSingle);
  }
  const path = args.find(isRuntimePath);
  if (path) throw new InvalidSpec("spec.trainer.args", `${path} sets a path that belongs to the runtime`);
}
