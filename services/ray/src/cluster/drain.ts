import { type Labels, type PodSpec, parseDuration, readField, refuseIf } from "@remuda/core/resources";
import { z } from "zod";
import { DRAIN_PROGRAM } from "./drain-program.ts";
import type { Group } from "./groups.ts";
import { python, withFirstContainer } from "./pod/edit.ts";

/** On a cluster or a worker's template: how long a worker that is removed may take to finish its work. */
const DRAIN_SECONDS = "remuda.dev/drain-seconds";
const LONGEST_DRAIN = 7 * 86_400;
const DEFAULT_GRACE = 30;

const hooks = z.looseObject({
  preStop: z.looseObject({ exec: z.object({ command: z.array(z.string()) }).optional() }).optional(),
});

function written({ template }: Group, annotations: Labels | undefined): string | undefined {
  return template.metadata?.annotations?.[DRAIN_SECONDS] ?? annotations?.[DRAIN_SECONDS];
}

/** Undefined for a group that is not drained. */
export function drainSecondsOf(group: Group, annotations: Labels | undefined): number | undefined {
  return group.worker && (Math.ceil(parseDuration(written(group, annotations) ?? "") ?? 0) || undefined);
}

function hooksOf({ ray, field }: Group): z.infer<typeof hooks> {
  return readField(hooks, ray.lifecycle ?? {}, `${field}.template.spec.containers[0].lifecycle`);
}

function graceOf({ template, field }: Group): number {
  const given = template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE;
  return readField(z.int(), given, `${field}.template.spec.terminationGracePeriodSeconds`);
}

export function checkDrain(group: Group, annotations: Labels | undefined): void {
  const text = written(group, annotations);
  if (text === undefined) return;
  const at = group.template.metadata?.annotations?.[DRAIN_SECONDS] === undefined ? "" : `${group.field}.template.`;
  const problem = `"${text}" is not a duration of up to 7d, such as 300 or 5m`;
  refuseIf((parseDuration(text) ?? Infinity) > LONGEST_DRAIN, `${at}metadata.annotations[${DRAIN_SECONDS}]`, problem);
  if (!drainSecondsOf(group, annotations)) return;
  const { preStop } = hooksOf(group);
  const field = `${group.field}.template.spec.containers[0].lifecycle.preStop`;
  refuseIf(
    preStop && !preStop.exec,
    field,
    `must be an exec hook, to run after the drain that ${DRAIN_SECONDS} asks for`,
  );
  graceOf(group);
}

/** The drain is a preStop hook, so it happens whoever deletes the pod, and within any grace period that a queue imposes. */
export function withDrain(pod: PodSpec, group: Group, annotations: Labels | undefined, login: boolean): PodSpec {
  const seconds = drainSecondsOf(group, annotations);
  if (!seconds) return pod;
  const own = hooksOf(group);
  const { command = [], args = [] } = python(
    login,
    DRAIN_PROGRAM,
    String(seconds),
    ...(own.preStop?.exec?.command ?? []),
  );
  const lifecycle = { ...own, preStop: { exec: { command: [...command, ...args] } } };
  return {
    ...withFirstContainer(pod, (ray) => ({ ...ray, lifecycle })),
    terminationGracePeriodSeconds: seconds + graceOf(group),
  };
}
