import {
  InvalidSpec,
  type JobSetSpec,
  type PodTemplate,
  readField,
  readPodTemplate,
  type TrainingRuntime,
  withoutNulls,
} from "@remuda/core/resources";
import { z } from "zod";

export const ROLE_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step";

/** The container that does each role's work. */
export const CONTAINER_OF = {
  trainer: "node",
  "dataset-initializer": "dataset-initializer",
  "model-initializer": "model-initializer",
};
export type Role = keyof typeof CONTAINER_OF;

export interface Dependency {
  name: string;
  status: "Ready" | "Complete";
}

/** One entry of `replicatedJobs`: `replicas` Jobs of `pods` pods each. */
export interface Group {
  name: string;
  groupName: string;
  role: Role | undefined;
  replicas: number;
  /** How many pods each Job runs at once. */
  pods: number;
  /** Set if the Job may run with fewer, down to this many. */
  minPods?: number;
  dependsOn: readonly Dependency[];
  /** Where it is defined, for messages. */
  field: string;
  job: { metadata: NonNullable<PodTemplate["metadata"]>; spec: z.infer<typeof jobSpec> };
  pod: PodTemplate;
}

/** The groups and policies of a JobSet's spec. It is enough to track Jobs that exist. */
export interface Layout extends Source {
  spec: JobSetSpec;
  groups: readonly Group[];
}

/** Where a spec is written, for messages. */
interface Source {
  noun: "runtime" | "JobSet";
  /** Names a field of the spec. */
  at: (path: string) => string;
}

/** A runtime's layout, before a job is merged in. */
export interface Outline extends Layout {
  runtime: TrainingRuntime;
}

const jobSpec = z.looseObject({
  parallelism: z.int().min(0).optional(),
  completions: z.int().min(0).optional(),
  completionMode: z.string().optional(),
  ttlSecondsAfterFinished: z.int().min(0).optional(),
});

/** Names a field of a runtime in a message that appears on a TrainJob. */
export function fieldOf({ kind, metadata }: TrainingRuntime, path: string): string {
  return `${kind} ${metadata.name}: ${path}`;
}

export function outlineOf(runtime: TrainingRuntime): Outline {
  const at = (path: string): string => fieldOf(runtime, `spec.template.spec.${path}`);
  const layout = layoutOf(runtime.spec?.template?.spec ?? {}, { noun: "runtime", at });
  const groups = layout.groups.map((group): Group => {
    const role = roleOf(group.job.metadata.labels?.[ROLE_LABEL]);
    return { ...group, role, replicas: role ? 1 : group.replicas, pods: group.job.spec.parallelism ?? 1 };
  });
  return { ...layout, runtime, groups };
}

export function layoutOf(spec: JobSetSpec, source: Source): Layout {
  const entries = spec.replicatedJobs ?? [];
  const list = source.at("replicatedJobs");
  if (entries.length === 0) throw new InvalidSpec(list, "needs at least one entry");
  const inOrder = spec.startupPolicy?.startupPolicyOrder === "InOrder";

  const groups = entries.map(({ name, groupName, replicas, dependsOn, template: { metadata, spec } }, i): Group => {
    const field = `${list}[${i}]`;
    const { template, ...rest } = readField(jobSpec, withoutNulls(spec), `${field}.template.spec`);
    const { parallelism = 1, completions = parallelism } = rest;
    const previous = inOrder ? entries[i - 1] : undefined;
    return {
      name,
      groupName,
      role: undefined,
      replicas,
      pods: Math.min(parallelism, completions),
      dependsOn: previous ? [{ name: previous.name, status: "Ready" }] : (dependsOn ?? []),
      field,
      job: { metadata: { labels: metadata?.labels, annotations: metadata?.annotations }, spec: rest },
      pod: readPodTemplate(template, `${field}.template.spec.template`),
    };
  });
  return { ...source, spec, groups };
}

export function roleOf(label: string | undefined): Role | undefined {
  return label === "trainer" || label === "dataset-initializer" || label === "model-initializer" ? label : undefined;
}

export function isInitializer({ role }: Group): boolean {
  return role !== undefined && role !== "trainer";
}

/** For a message about a name that is not among them. */
export function namesOf(all: readonly { name: string }[]): string {
  return all.map(({ name }) => name).join(", ") || "none";
}
