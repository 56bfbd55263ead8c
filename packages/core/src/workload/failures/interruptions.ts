// Restarts that use none of a workload's retry budget, and what each new attempt is told.
import {
  attemptNumber,
  type Container,
  type Lifecycle,
  type LifecycleUpdate,
  type PodTemplate,
} from "../../resources/index.ts";
import type { Workload } from "../contract.ts";
import type { Disruption } from "./disruption.ts";

export const MAX_INTERRUPTIONS = "remuda.dev/max-interruptions";
export const TOO_MANY_INTERRUPTIONS = "TooManyInterruptions";
const DEFAULT_MAX_INTERRUPTIONS = 20;

/** Holds the number of the attempt, from 1. */
export const ATTEMPT_VARIABLE = "REMUDA_ATTEMPT";

/** What a workload's status says after a disruption: that it restarts, or that it has done so too often and fails. */
export function afterInterruption(
  { metadata, status }: Workload,
  { cause, message }: Disruption,
): LifecycleUpdate & { reason: string; message: string } {
  const given = metadata.annotations?.[MAX_INTERRUPTIONS]?.trim() ?? "";
  const most = /^\d+$/.test(given) ? Number(given) : DEFAULT_MAX_INTERRUPTIONS;
  if ((status?.lifecycle?.interruptions ?? 0) < most)
    return {
      phase: "Pending",
      reason: "Interrupted",
      message: `${cause}: ${message}`,
      happened: "restarted",
      interrupted: true,
    };
  const spent = `it has been restarted after ${most} interruptions, which is all that ${MAX_INTERRUPTIONS} allows`;
  return { phase: "Failed", reason: TOO_MANY_INTERRUPTIONS, message: `${message}; ${spent}` };
}

/** The template with the attempt's number in each container's environment, unless the container sets that itself. */
export function withAttemptVariable(template: PodTemplate, lifecycle: Lifecycle | undefined): PodTemplate {
  const variable = { name: ATTEMPT_VARIABLE, value: String(attemptNumber(lifecycle)) };
  const tell = (container: Container): Container =>
    container.env?.some(({ name }) => name === variable.name)
      ? container
      : { ...container, env: [...(container.env ?? []), variable] };
  return { ...template, spec: { ...template.spec, containers: template.spec.containers.map(tell) } };
}
