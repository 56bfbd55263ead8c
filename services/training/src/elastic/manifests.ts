import {
  type AITrainingJob,
  ATTEMPT_NUMBER,
  attemptNumber,
  type Container,
  type EnvVar,
  type Manifest,
  type PodTemplate,
} from "@remuda/core/resources";
import { withAttemptVariable } from "@remuda/core/workload";
import { ownEnvironment } from "./environment.ts";
import { ATTEMPT, isMarked, markedPorts, replicaLabels, replicaName, roleLabels } from "./names.ts";
import { recordOf, restartsOf } from "./record.ts";
import type { Role } from "./spec.ts";

/** Takes the role's template as `Booking.prepare` returned it, with the scheduling gate if the job is in a queue. */
export function podManifest(
  job: AITrainingJob,
  role: Role,
  index: number,
  template: PodTemplate,
  peers: readonly EnvVar[],
): Manifest {
  const { lifecycle } = job.status ?? {};
  const { metadata, spec } = withAttemptVariable(template, lifecycle);
  const restarts = restartsOf(job, role);
  const env = [...peers, ...ownEnvironment(job, role, index, restarts)];
  const { priority = "" } = job.spec;
  const ownPorts = (container: Container): EnvVar => ({
    name: "TRAININGJOB_PORTS",
    value: markedPorts(container).join(","),
  });
  return {
    metadata: {
      name: replicaName(job, role, index),
      labels: {
        ...job.metadata.labels,
        ...metadata?.labels,
        ...replicaLabels(job, role, index),
        ...roleLabels(job, role),
        RestartCount: String(restarts),
        ...(priority !== "" && { priority: String(priority) }),
      },
      annotations: {
        ...metadata?.annotations,
        [ATTEMPT]: String(recordOf(job, role).attempt),
        [ATTEMPT_NUMBER]: String(attemptNumber(lifecycle)),
      },
    },
    spec: {
      ...spec,
      initContainers: spec.initContainers?.map((container) => withEnvironment(container, env)),
      containers: spec.containers.map((container) => withEnvironment(container, [...env, ownPorts(container)])),
    },
  };
}

export function serviceManifest(job: AITrainingJob, role: Role, index: number): Manifest {
  const labels = replicaLabels(job, role, index);
  const declared = role.template.spec.containers.filter(isMarked).flatMap(({ ports = [] }) => ports.filter(isMarked));
  const ports = role.ports.map((port) => ({
    name: `aitj-${port}`,
    port,
    protocol: declared.find(({ containerPort }) => containerPort === port)?.protocol,
  }));
  return {
    metadata: { name: replicaName(job, role, index), labels },
    // Peers must find each other before any of them is ready.
    spec: { clusterIP: "None", selector: labels, ports, publishNotReadyAddresses: true },
  };
}

/** Ours come first, so that the template's own variables can refer to them as `$(NAME)`. */
function withEnvironment(container: Container, ours: readonly EnvVar[]): Container {
  const taken = new Set(ours.map(({ name }) => name));
  return { ...container, env: [...ours, ...(container.env ?? []).filter(({ name }) => !taken.has(name))] };
}
