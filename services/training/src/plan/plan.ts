import type { Child } from "@remuda/core/apply";
import type { TrainJob } from "@remuda/core/resources";
import { frameworkOf, type Setup } from "../frameworks/index.ts";
import { checkRuntime } from "../template/checks.ts";
import { podAddress } from "../template/names.ts";
import { CONTAINER_OF, type Group, type Outline, ROLE_LABEL } from "../template/outline.ts";
import { applyPatches, containerPatch } from "../template/patch.ts";
import { initializerPatches, resourcePatches, trainerEnv } from "./job-fields.ts";
import { overridePatches, templateMetadata } from "./overrides.ts";
import { type PodGroup, podGroups } from "./pod-groups.ts";
import { checkSizes, coordinatorOf, nodesOf } from "./sizes.ts";
import { type VolumeClaim, volumeClaims } from "./volume-claims.ts";

/** A runtime with a job merged into it: everything that the job consists of, whatever state it is in. */
export interface Plan extends Outline {
  coordinator: string | undefined;
  claims: readonly VolumeClaim[];
  podGroups: readonly PodGroup[];
  /** What the framework needs beside pods. */
  files: readonly Child[];
  /** Things that are accepted although they do not do what the user may think. */
  warnings: readonly { reason: string; message: string }[];
}

/** Merges a job into its runtime. It does no I/O, and throws `InvalidSpec` for a mistake in either. */
export function planOf(job: TrainJob, outline: Outline): Plan {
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
    addressOf: (group, jobIndex, podIndex) => podAddress(job, outline, group.name, jobIndex, podIndex),
  });

  // 1. Sizes and resources come first, so that the framework counts the processes of the final pods.
  const sizes = framework.sizes?.(setup()) ?? new Map(trainers().map(({ name, pods }) => [name, nodes ?? pods]));
  groups = groups.map((group) => resized(group, sizes.get(group.name)));
  checkSizes(job, current());
  const training = framework.trainingGroups?.(setup()) ?? trainers();
  groups = applyPatches(groups, resourcePatches(job, training));

  // 2. The framework, then the job's own fields, whose variables may refer to the framework's.
  const additions = framework.render(setup());
  const name = CONTAINER_OF.trainer;
  const program = { name, image: image || undefined, command: additions.command ?? command, args };
  groups = applyPatches(groups, [
    ...additions.patches,
    ...initializerPatches(job, groups),
    ...trainers().map((group) => containerPatch(group, program)),
    ...(env.length > 0 ? training.map((group) => containerPatch(group, { name, env })) : []),
  ]);

  // 3. Volume claims and PodGroups come last, as they follow from the final pods.
  const storage = volumeClaims(job, current());
  const gangs = podGroups(job, current(), annotations);
  groups = applyPatches(groups, [...storage.patches, ...gangs.patches]);
  return {
    ...current(),
    coordinator: coordinatorOf(job, current()),
    claims: storage.claims,
    podGroups: gangs.podGroups,
    files: additions.files ?? [],
    warnings: warningsOf(job, current()),
  };
}

/** A group with no pods has no Job either, and so holds nothing up. */
function resized(group: Group, pods = group.pods): Group {
  return { ...group, pods, replicas: pods === 0 ? 0 : group.replicas };
}

function warningsOf(job: TrainJob, { runtime, groups }: Outline): Plan["warnings"] {
  const title = `${runtime.kind} ${runtime.metadata.name}`;
  const warnings = [
    runtime.metadata.labels?.["trainer.kubeflow.org/support"] === "deprecated" && {
      reason: "DeprecatedRuntime",
      message: `${title} is marked as deprecated`,
    },
    runtime.spec?.mlPolicy?.torch?.elasticPolicy && {
      reason: "FieldIgnored",
      message: `${title}: spec.mlPolicy.torch.elasticPolicy has no effect`,
    },
    job.spec.trainer &&
      !groups.some(({ role }) => role === "trainer") && {
        reason: "FieldIgnored",
        message: `spec.trainer has no pods to apply to: no replicated job of ${title} is labelled ${ROLE_LABEL}: trainer`,
      },
  ];
  return warnings.filter((warning) => typeof warning === "object");
}
