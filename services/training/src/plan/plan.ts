import type { TrainJob } from "@remuda/core/resources";
import { withExclusivePlacement } from "../engine/exclusive.ts";
import { checkInPlace } from "../engine/in-place.ts";
import type { Plan } from "../engine/run.ts";
import { checkSizes, coordinatorOf } from "../engine/sizes.ts";
import { volumeClaims } from "../engine/volume-claims.ts";
import type { ClaimSpecs } from "../frameworks/claimed-gpus.ts";
import { frameworkOf, type Setup } from "../frameworks/index.ts";
import { whyNotElastic } from "../frameworks/torch-elastic.ts";
import { type ProgressEndpoint, progressAccess } from "../progress/endpoint.ts";
import { podAddress } from "../template/names.ts";
import { CONTAINER_OF, type Group, type Outline, ROLE_LABEL } from "../template/outline.ts";
import { applyPatches, containerPatch } from "../template/patch.ts";
import { initializerPatches, resourcePatches, trainerEnv } from "./job-fields.ts";
import { overridePatches, templateMetadata } from "./overrides.ts";
import { podGroups } from "./pod-groups.ts";
import { checkRuntime } from "./runtime-checks.ts";
import { nodesOf } from "./sizes.ts";

/** Merges a job into its runtime. It does no I/O, and throws `InvalidSpec` for a mistake in either. */
export function planOf(
  job: TrainJob,
  outline: Outline,
  claims: ClaimSpecs = new Map(),
  endpoint?: ProgressEndpoint,
): Plan {
  const { runtime } = outline;
  checkRuntime(outline);
  const framework = frameworkOf(runtime);
  const nodes = nodesOf(job, outline);
  const { annotations } = templateMetadata(job, runtime.spec?.template?.metadata);
  const { image, command, args } = job.spec.trainer ?? {};
  const env = trainerEnv(job, framework.reserved ?? []);

  let groups = applyPatches(outline.groups, overridePatches(job, outline.groups));
  const current = (): Outline => ({ ...outline, groups });
  const trainers = (): Group[] => groups.filter(({ role }) => role === "trainer");
  const setup = (): Setup => ({
    job,
    runtime,
    groups,
    trainer: trainers()[0],
    nodes: nodes ?? trainers()[0]?.pods ?? 1,
    claims,
    addressOf: (group, jobIndex, podIndex) => podAddress(job, outline, group.name, jobIndex, podIndex),
  });

  // 1. Sizes and resources come first, so that the framework counts the processes of the final pods.
  const sizes = framework.sizes?.(setup()) ?? new Map(trainers().map(({ name, pods }) => [name, nodes ?? pods]));
  const range = framework.range?.(setup());
  const [first] = trainers();
  groups = groups.map((group) =>
    range && group === first ? elastic(group, range) : resized(group, sizes.get(group.name)),
  );
  checkSizes(job, current());
  checkInPlace(current());
  const training = framework.trainingGroups?.(setup()) ?? trainers();
  groups = applyPatches(groups, resourcePatches(job, framework.nodeGroups?.(setup()) ?? training));

  // 2. The framework, then the job's own fields, whose variables may refer to the framework's.
  const additions = framework.render(setup());
  const reporting = progressAccess(job, trainers(), endpoint);
  const name = CONTAINER_OF.trainer;
  const program = { name, command: additions.command ?? command, args };
  groups = applyPatches(groups, [
    ...additions.patches,
    ...reporting.patches,
    ...initializerPatches(job, groups),
    ...trainers().map((group) => containerPatch(group, { name, image: image || undefined })),
    ...(framework.commandGroups?.(setup()) ?? trainers()).map((group) => containerPatch(group, program)),
    ...(env.length > 0 ? training.map((group) => containerPatch(group, { name, env })) : []),
  ]);

  // 3. Volume claims and PodGroups come last, as they follow from the final pods.
  const storage = volumeClaims(job, current());
  const gangs = podGroups(job, current(), annotations);
  groups = withExclusivePlacement(applyPatches(groups, [...storage.patches, ...gangs.patches]), annotations);
  return {
    ...current(),
    coordinator: coordinatorOf(job, current()),
    claims: storage.claims,
    podGroups: gangs.podGroups,
    files: [...(additions.files ?? []), ...reporting.files],
    warnings: warningsOf(job, current()),
  };
}

/** A group with no pods has no Job either, and so holds nothing up. */
function resized(group: Group, pods = group.pods): Group {
  // Under Kubernetes' default policy, a rank's replacement starts while the rank is still terminating.
  const spec = { ...group.job.spec, parallelism: pods, completions: pods, podReplacementPolicy: "Failed" };
  return { ...group, job: { ...group.job, spec }, pods, replicas: pods === 0 ? 0 : group.replicas };
}

/** The first pod hosts the rendezvous and outlasts the training, so a pod that joins too late cannot hold up the end. */
function elastic(group: Group, { min, max }: { min: number; max: number }): Group {
  const { job, ...rest } = resized(group, max);
  const spec = { successPolicy: { rules: [{ succeededIndexes: "0" }] }, ...job.spec };
  return { ...rest, minPods: min, job: { ...job, spec } };
}

function warningsOf(job: TrainJob, { runtime, groups }: Outline): Plan["warnings"] {
  const title = `${runtime.kind} ${runtime.metadata.name}`;
  const { elasticPolicy } = runtime.spec?.mlPolicy?.torch ?? {};
  const fixedBy = elasticPolicy && whyNotElastic({ job, runtime });
  const warnings = [
    runtime.metadata.labels?.["trainer.kubeflow.org/support"] === "deprecated" && {
      reason: "DeprecatedRuntime",
      message: `${title} is marked as deprecated`,
    },
    fixedBy && {
      reason: "FieldIgnored",
      message: `${title}: spec.mlPolicy.torch.elasticPolicy has no effect, as ${fixedBy}`,
    },
    elasticPolicy?.metrics?.length && {
      reason: "FieldIgnored",
      message: `${title}: spec.mlPolicy.torch.elasticPolicy.metrics has no effect; the job's GpuQueue decides its size`,
    },
    job.spec.trainer &&
      !groups.some(({ role }) => role === "trainer") && {
        reason: "FieldIgnored",
        message: `spec.trainer has no pods to apply to: no replicated job of ${title} is labelled ${ROLE_LABEL}: trainer`,
      },
  ];
  return warnings.filter((warning) => typeof warning === "object");
}
