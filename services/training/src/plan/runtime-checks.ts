import { InvalidSpec, JOB_SET_CONTROLLER, refuseIf } from "@remuda/core/resources";
import { checkTopology } from "../engine/exclusive.ts";
import { checkLayout } from "../template/checks.ts";
import { CONTAINER_OF, fieldOf, type Outline } from "../template/outline.ts";

/** Throws for the first thing in a runtime that no job could run with. */
export function checkRuntime(outline: Outline): void {
  const { runtime, spec, at } = outline;
  const { template } = runtime.spec ?? {};
  const isForeign = spec.managedBy && spec.managedBy !== JOB_SET_CONTROLLER;
  refuseIf(
    isForeign,
    at("managedBy"),
    "is not supported, as no JobSet runs the job; set the TrainJob's spec.managedBy",
  );
  checkTopology(template?.metadata?.annotations, fieldOf(runtime, "spec.template.metadata.annotations"));
  checkLayout(outline);
  if (runtime.metadata.labels?.["trainer.kubeflow.org/webhook-validation"] !== "disabled") checkRoles(outline);
}

function checkRoles({ spec, groups }: Outline): void {
  for (const [index, { role, pod, field }] of groups.entries()) {
    if (!role) continue;
    const { replicas = 1 } = spec.replicatedJobs?.[index] ?? {};
    if (replicas !== 1) throw new InvalidSpec(`${field}.replicas`, `is ${replicas}, and must be 1 for the ${role}`);
    if (!pod.spec.containers.some((container) => container.name === CONTAINER_OF[role])) {
      const containers = `${field}.template.spec.template.spec.containers`;
      throw new InvalidSpec(containers, `the ${role} needs a container named ${CONTAINER_OF[role]}`);
    }
  }
}
