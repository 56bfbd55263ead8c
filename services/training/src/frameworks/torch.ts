import { type EnvVar, InvalidSpec } from "@remuda/core/resources";
import { groupNamed } from "../template/checks.ts";
import { fieldOf } from "../template/outline.ts";
import { containerPatch, type Patch } from "../template/patch.ts";
import { cpusOf, hasGpus } from "./devices.ts";
import {
  envOf,
  type Framework,
  nodeContainer,
  PORT,
  RANK,
  rendezvous,
  type Setup,
  wholeProcesses,
} from "./framework.ts";
import { elasticEnv, nodeRangeOf } from "./torch-elastic.ts";
import { isTorchtune, torchtuneCommand } from "./torchtune.ts";

export const torch: Framework = {
  selects: ({ spec }) => spec?.mlPolicy?.torch !== undefined,
  reserved: ["PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"],
  range: nodeRangeOf,
  render(setup) {
    const { job, trainer, nodes, addressOf } = setup;
    if (!trainer) return { patches: [] };
    const processes = processesOf(setup);
    const range = nodeRangeOf(setup);
    if (range) {
      const env = [...elasticEnv(setup, trainer, range), ...envOf({ PET_NPROC_PER_NODE: processes })];
      return { patches: [rendezvous(trainer, env), ...injections(setup, env)] };
    }
    const shape = envOf({ PET_NNODES: nodes, PET_NPROC_PER_NODE: processes, PET_NODE_RANK: RANK });
    const all = [...shape, ...envOf({ PET_MASTER_ADDR: addressOf(trainer), PET_MASTER_PORT: PORT })];
    const injected = injections(setup, all);
    return isTorchtune(job)
      ? { patches: [rendezvous(trainer, shape), ...injected], command: torchtuneCommand(setup, trainer, processes) }
      : { patches: [rendezvous(trainer, all), ...injected] };
  },
};

/** Left to itself without GPUs, torchrun would start a process for every core of the machine and not of the pod. */
function processesOf(setup: Setup): string | number {
  const { job, runtime, trainer } = setup;
  const own = job.spec.trainer?.numProcPerNode;
  const asked = own ?? runtime.spec?.mlPolicy?.torch?.numProcPerNode ?? "auto";
  const node = nodeContainer(trainer);
  if (asked === "gpu" || (asked === "auto" && hasGpus(setup, trainer))) return asked;
  if (asked === "cpu" || asked === "auto") return Math.max(1, cpusOf(node));
  const field = own === undefined ? fieldOf(runtime, "spec.mlPolicy.torch") : "spec.trainer";
  return wholeProcesses(asked, `${field}.numProcPerNode`, "auto, cpu, gpu or ");
}

function injections({ runtime, groups }: Setup, env: EnvVar[]): Patch[] {
  return (runtime.spec?.mlPolicy?.torch?.envInjection?.targets ?? []).flatMap(({ jobName, containerNames }, i) => {
    const field = fieldOf(runtime, `spec.mlPolicy.torch.envInjection.targets[${i}]`);
    const group = groupNamed(groups, jobName, field);
    return containerNames.map((name) => {
      const patch = containerPatch(group, { name, env });
      if (!patch.pod) throw new InvalidSpec(field, `${jobName} has no container ${name}`);
      return patch;
    });
  });
}
