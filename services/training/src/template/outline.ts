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
  pods: number;
  dependsOn: readonly Dependency[];
  /** Where the runtime defines it, for messages. */
  field: string;
  job: { metadata: NonNullable<PodTemplate["metadata"]>; spec: z.infer<typeof jobSpec> };
  pod: PodTemplate;
}

/** A runtime's groups and policies, before a job is merged in. It is enough to track Jobs that exist. */
export interface Outline {
  runtime: TrainingRuntime;
  spec: JobSetSpec;
  groups: readonly Group[];
}

const jobSpec = z.looseObject({
  parallelism: z.int().min(0).optional(),
  ttlSecondsAfterFinished: z.int().min(0).optional(),
});

/** Names a field of a runtime in a message that appears on a TrainJob. */
export function fieldOf({ kind, metadata }: TrainingRuntime, path: string): string {
  return `${kind} ${metadata.name}: ${path}`;
}

export function outlineOf(runtime: TrainingRuntime): Outline {
  const spec = runtime.spec?.template?.spec ?? {};
  const entries = spec.replicatedJobs ?? [];
  const list = fieldOf(runtime, "spec.template.spec.replicatedJobs");
  if (entries.length === 0) throw new InvalidSpec(list, "needs at least one entry");
  const inOrder = spec.startupPolicy?.startupPolicyOrder === "InOrder";

  const groups = entries.map(({ name, groupName, replicas, dependsOn, template: { metadata, spec } }, i): Group => {
    const field = `${list}[${i}]`;
    const { template, ...rest } = readField(jobSpec, withoutNulls(spec), `${field}.template.spec`);
    const role = roleOf(metadata?.labels?.[ROLE_LABEL]);
    const previous = inOrder ? entries[i - 1] : undefined;
    return {
      name,
      groupName,
      role,
      replicas: role ? 1 : replicas,
      pods: rest.parallelism ?? 1,
      dependsOn: previous ? [{ name: previous.name, status: "Ready" }] : (dependsOn ?? []),
      field,
      job: { metadata: { labels: metadata?.labels, annotations: metadata?.annotations }, spec: rest },
      pod: readPodTemplate(template, `${field}.template.spec.template`),
    };
  });
  return { runtime, spec, groups };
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
