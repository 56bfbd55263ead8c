import type { AITrainingJob, Container } from "@remuda/core/resources";

export const ROLE_LABEL = "TrainingJobReplicaName";
export const INDEX_LABEL = "TrainingJobReplicaIndex";
/** On a pod: the attempt of its role that it belongs to. */
export const ATTEMPT = "remuda.dev/attempt";

/** The containers whose exit codes count, and the ports that peers are told of, are marked by their names. */
export function isMarked({ name }: { name?: string | undefined }): boolean {
  return name?.startsWith("aitj-") ?? false;
}

export function markedPorts(container: Container): number[] {
  return isMarked(container) ? (container.ports ?? []).filter(isMarked).map((port) => port.containerPort) : [];
}

/** The name of a replica's pod, and of its Service. */
export function replicaName(job: AITrainingJob, role: { id: string }, index: number): string {
  return `${job.metadata.name}-${role.id}-${index}`;
}

export function replicaAddress(job: AITrainingJob, role: { id: string }, index: number): string {
  return `${replicaName(job, role, index)}.${job.metadata.namespace}`;
}

/** The labels that all of a role's pods have. */
export function roleLabels({ metadata: { name } }: AITrainingJob, { id }: { id: string }): Record<string, string> {
  return { GroupName: "elasticdeeplearning.ai", TrainingJobName: name, [ROLE_LABEL]: id, JobName: name, PodRole: id };
}

export function replicaLabels(job: AITrainingJob, role: { id: string }, index: number): Record<string, string> {
  return {
    GroupName: "elasticdeeplearning.ai",
    TrainingJobName: job.metadata.name,
    [ROLE_LABEL]: role.id,
    [INDEX_LABEL]: String(index),
  };
}
