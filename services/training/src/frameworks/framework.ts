import type { Child } from "@remuda/core/apply";
import { type Container, type EnvVar, InvalidSpec, type TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import { CONTAINER_OF, type Group } from "../template/outline.ts";
import { containerPatch, type Patch } from "../template/patch.ts";
import type { ClaimSpecs } from "./claimed-gpus.ts";

/** What a framework may read. In `render`, the groups have their final sizes and resources. */
export interface Setup {
  job: TrainJob;
  runtime: TrainingRuntime;
  groups: readonly Group[];
  /** The group labelled as the trainer. */
  trainer: Group | undefined;
  nodes: number;
  claims: ClaimSpecs;
  /** A pod's DNS name; the group's first, unless indexes are given. */
  addressOf: (group: Group, jobIndex?: number, podIndex?: number) => string;
}

export interface Additions {
  patches: readonly Patch[];
  /** Secrets and ConfigMaps. They exist before any pod does. */
  files?: readonly Child[];
  /** Takes the place of the job's `trainer.command`. */
  command?: string[];
}

/** Tells the pods of one kind of program how to find each other. It is pure, and refuses by throwing `InvalidSpec`. */
export interface Framework {
  /** At most one framework may select a runtime. */
  selects(runtime: TrainingRuntime): boolean;
  /** Variables that a job's `trainer.env` may not set. */
  reserved?: readonly string[];
  /** Pods by group name, where that is not `nodes` for the trainer. */
  sizes?(setup: Setup): Map<string, number>;
  /** Set if the trainer may run with any number of pods in a range, in place of `nodes`. */
  range?(setup: Setup): { min: number; max: number } | undefined;
  /** The groups that get `trainer.env`, where that is not the trainer alone. */
  trainingGroups?(setup: Setup): Group[];
  /** The groups that get `resourcesPerNode`, where those are not the training groups. */
  nodeGroups?(setup: Setup): Group[] | undefined;
  /** The groups that get `trainer.command` and `args`, where that is not the trainer. */
  commandGroups?(setup: Setup): Group[];
  render(setup: Setup): Additions;
}

/** Where the first node listens for the others. */
export const PORT = 29500;

/** The value of a variable that holds the pod's own index. */
export const RANK = Symbol("rank");
const RANK_SOURCE = { fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" } };

export function envOf(values: Record<string, string | number | typeof RANK>): EnvVar[] {
  return Object.entries(values).map(([name, value]) =>
    value === RANK ? { name, valueFrom: RANK_SOURCE } : { name, value: String(value) },
  );
}

export function nodeContainer(group: Group | undefined): Container | undefined {
  return group?.pod.spec.containers.find(({ name }) => name === CONTAINER_OF.trainer);
}

/** Gives the trainer's container these variables and `PORT`. */
export function rendezvous(trainer: Group, env: EnvVar[]): Patch {
  return containerPatch(trainer, { name: CONTAINER_OF.trainer, env, ports: [{ containerPort: PORT }] });
}

export function wholeProcesses(value: string | number, field: string, others = ""): number {
  if (/^[1-9]\d{0,8}$/.test(String(value))) return Number(value);
  throw new InvalidSpec(field, `is ${value}, and must be ${others}a whole number of at least 1`);
}

/** Kueue works out a job's pods by Trainer's rules and charges for those, so the real ones must not be more. */
export function isUnderKueue({ metadata }: TrainJob): boolean {
  return metadata.labels?.["kueue.x-k8s.io/queue-name"] !== undefined;
}
