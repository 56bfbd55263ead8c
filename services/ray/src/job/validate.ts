import { type PodTemplate, type RayJob, type RayJobSpec, readPodTemplate, refuseIf } from "@remuda/core/resources";
import { checkEnvelope, checkName } from "../checks.ts";
import { readClusterSpec } from "../cluster/validate.ts";
import { CLUSTER, SUBMITTER } from "../names.ts";
import { checkDeletion } from "./deletion.ts";
import { asArgument, readWork, type Work } from "./submission.ts";

const MODES = ["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"];
/** Linux allows 128 KiB for one argument, of which the id and the address need some. */
const LONGEST_ARGUMENT = 120 * 1024;

/** The fields of a valid RayJob that have to be parsed. */
export interface JobInput {
  work: Work;
  submitterTemplate: PodTemplate | undefined;
}

export function selectedCluster({ clusterSelector }: RayJobSpec): string | undefined {
  return clusterSelector?.[CLUSTER] || undefined;
}

export function readJob(job: RayJob): JobInput {
  const { spec } = job;
  const { submissionMode: mode } = spec;
  checkName(job, 47);
  refuseIf(!MODES.includes(mode), "spec.submissionMode", `is "${mode}", and must be one of ${MODES.join(", ")}`);
  const isPath = /\/|^\.\.?$/.test(spec.jobId ?? "");
  refuseIf(isPath, "spec.jobId", "becomes the name of a file in Ray, so it cannot hold a slash");
  checkNumbers(spec);
  checkCluster(job);
  checkDeletion(spec, selectedCluster(spec) !== undefined);
  refuseIf(mode === "InteractiveMode" && spec.backoffLimit > 0, "spec.backoffLimit", "must be 0 in InteractiveMode");
  for (const field of ["submitterPodTemplate", "submitterConfig"] as const)
    refuseIf(mode === "SidecarMode" && spec[field], `spec.${field}`, "cannot be set in SidecarMode");

  checkEnvelope(spec.submitterPodTemplate, "spec.submitterPodTemplate");
  const work = readWork(spec);
  const submitterTemplate =
    spec.submitterPodTemplate && readPodTemplate(spec.submitterPodTemplate, "spec.submitterPodTemplate");
  const submitsItself = mode === "K8sJobMode" && submitterTemplate?.spec.containers[0]?.command?.length;
  if (mode !== "InteractiveMode" && !submitsItself) {
    refuseIf(!work.entrypoint.trim(), "spec.entrypoint", "is required");
    refuseIf(
      mode !== "HTTPMode" && asArgument(work).length > LONGEST_ARGUMENT,
      "spec.entrypoint",
      `with runtimeEnvYAML and metadata is over ${LONGEST_ARGUMENT} bytes, too long for a command line; use HTTPMode`,
    );
  }
  return { work, submitterTemplate };
}

function checkNumbers(spec: RayJobSpec): void {
  refuseIf((spec.activeDeadlineSeconds ?? 1) <= 0, "spec.activeDeadlineSeconds", "must be above 0");
  refuseIf(spec.backoffLimit < 0, "spec.backoffLimit", "must be 0 or more");
  refuseIf((spec.submitterConfig?.backoffLimit ?? 0) < 0, "spec.submitterConfig.backoffLimit", "must be 0 or more");
  refuseIf(spec.ttlSecondsAfterFinished < 0, "spec.ttlSecondsAfterFinished", "must be 0 or more");
  if (spec.shutdownAfterJobFinishes) return;
  refuseIf(spec.suspend, "spec.suspend", "needs shutdownAfterJobFinishes: true");
  refuseIf(spec.ttlSecondsAfterFinished > 0, "spec.ttlSecondsAfterFinished", "needs shutdownAfterJobFinishes: true");
}

function checkCluster({ metadata, spec }: RayJob): void {
  const sidecar = spec.submissionMode === "SidecarMode";
  if (Object.keys(spec.clusterSelector ?? {}).length > 0) {
    refuseIf(!selectedCluster(spec), "spec.clusterSelector", `needs the key ${CLUSTER}, with the name of a RayCluster`);
    refuseIf(spec.suspend, "spec.suspend", "cannot be set together with clusterSelector");
    refuseIf(sidecar, "spec.submissionMode", "cannot be SidecarMode together with clusterSelector");
    refuseIf(spec.backoffLimit > 0, "spec.backoffLimit", "must be 0 together with clusterSelector");
    return;
  }
  refuseIf(!spec.rayClusterSpec, "spec.rayClusterSpec", "is required, unless clusterSelector names a cluster");
  if (!spec.rayClusterSpec) return;
  const { head } = readClusterSpec(spec.rayClusterSpec, "spec.rayClusterSpec", metadata.annotations, "RayJob");
  if (!sidecar) return;
  const { restartPolicy, containers } = head.template.spec;
  const at = `${head.field}.template.spec`;
  refuseIf((restartPolicy || "Never") !== "Never", `${at}.restartPolicy`, "must be Never or unset in SidecarMode");
  const isTaken = containers.some(({ name }) => name === SUBMITTER);
  refuseIf(isTaken, `${at}.containers`, `the name ${SUBMITTER} is taken in SidecarMode`);
}
