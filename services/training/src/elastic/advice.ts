import type { AITrainingJob } from "@remuda/core/resources";
import { recordOf } from "./record.ts";
import type { Role, Spec } from "./spec.ts";

/** Fields that are accepted and will not do what their author expects, each as `<field>: <why>`. */
export function ineffectiveFields(job: AITrainingJob, spec: Spec): string[] {
  const ignored = (["faultTolerant", "frameworkType"] as const).filter((field) => job.spec[field]);
  const unmet = (["completePolicy", "failPolicy"] as const).filter((field) => spec[field] === "Rank0");
  return [
    ...ignored.map((field) => `spec.${field}: has no effect`),
    ...unmet.map((field) => `spec.${field}: Rank0 is never met for a whole job; set it on a role`),
    ...spec.roles.flatMap((role) => ofRole(job, spec, role).map((advice) => `${role.field}.${advice}`)),
  ];
}

function ofRole(job: AITrainingJob, { restartingCodes }: Spec, role: Role): string[] {
  const written = job.spec.replicaSpecs[role.name];
  const fixed = role.edlPolicy === "Never";
  const byCode = role.restartPolicy.endsWith("ExitCode");
  const size = recordOf(job, role).replicas;
  const bound = (["minReplicas", "maxReplicas"] as const).find((field) => written?.[field] !== undefined);
  return [
    fixed && size !== role.replicas && `replicas: the role stays at ${size}; set edlPolicy to Manual to resize it`,
    fixed && bound && `${bound}: has no effect unless edlPolicy is Manual or Auto`,
    byCode && restartingCodes.length === 0 && "restartPolicy: no exit code matches without spec.restartingExitCode",
    byCode &&
      !role.hasServices &&
      "restartPolicy: only the exit codes of containers named aitj-* count, and it has none",
  ].filter((advice) => typeof advice === "string");
}
