import {
  container,
  InvalidSpec,
  type OpenObject,
  readField,
  type TrainJob,
  withoutNulls,
} from "@remuda/core/resources";
import { checkTopology } from "../engine/exclusive.ts";
import { groupNamed } from "../template/checks.ts";
import { CONTAINER_OF, type Group, namesOf } from "../template/outline.ts";
import type { Patch } from "../template/patch.ts";

type Metadata = { labels?: Record<string, string>; annotations?: Record<string, string> } | undefined;
type ContainerChanges = { name: string; env?: unknown[] }[];
type PodChange = OpenObject & { containers?: ContainerChanges; initContainers?: ContainerChanges };

const OWN_ENV = new Map([
  [CONTAINER_OF.trainer, "spec.trainer.env"],
  [CONTAINER_OF["dataset-initializer"], "spec.initializer.dataset.env"],
  [CONTAINER_OF["model-initializer"], "spec.initializer.model.env"],
]);

/** The three generations of overrides as one list, oldest generation first. */
export function overridePatches({ spec }: TrainJob, groups: readonly Group[]): Patch[] {
  const patches: Patch[] = [];
  const add = (name: string, field: string, pod: PodChange = {}, podMetadata?: Metadata, job?: Metadata): void => {
    checkContainers(groupNamed(groups, name, field), pod, field);
    checkTopology(job?.annotations, `${field}.template.metadata.annotations`);
    patches.push({ group: name, jobMetadata: metadataOf(job), pod: { metadata: metadataOf(podMetadata), spec: pod } });
  };

  for (const [i, { targetJobs, ...pod }] of (spec.podSpecOverrides ?? []).entries()) {
    for (const { name } of targetJobs) add(name, `spec.podSpecOverrides[${i}]`, pod);
  }
  for (const [i, override] of (spec.podTemplateOverrides ?? []).entries()) {
    for (const { name } of override.targetJobs) {
      add(name, `spec.podTemplateOverrides[${i}]`, override.spec, override.metadata);
    }
  }
  for (const [i, { trainingRuntimeSpec }] of (spec.runtimePatches ?? []).entries()) {
    for (const [j, { name, template }] of (trainingRuntimeSpec?.template?.spec?.replicatedJobs ?? []).entries()) {
      const field = `spec.runtimePatches[${i}].trainingRuntimeSpec.template.spec.replicatedJobs[${j}]`;
      const pod = template?.spec?.template;
      add(name, field, pod?.spec, pod?.metadata, template?.metadata);
    }
  }
  return patches;
}

/** The labels and annotations of the template as a whole. Only exclusive placement reaches a Job or pod. */
export function templateMetadata({ spec }: TrainJob, runtime: Metadata): Required<NonNullable<Metadata>> {
  checkTopology(spec.annotations, "spec.annotations");
  const patched = (spec.runtimePatches ?? []).map(({ trainingRuntimeSpec }, i) => {
    const metadata = trainingRuntimeSpec?.template?.metadata;
    const field = `spec.runtimePatches[${i}].trainingRuntimeSpec.template.metadata.annotations`;
    checkTopology(metadata?.annotations, field);
    return metadata;
  });
  const layers = [runtime, spec, ...patched];
  return {
    labels: Object.assign({}, ...layers.map((layer) => layer?.labels)),
    annotations: Object.assign({}, ...layers.map((layer) => layer?.annotations)),
  };
}

function metadataOf(metadata: Metadata): OpenObject {
  return { labels: metadata?.labels, annotations: metadata?.annotations };
}

function checkContainers(group: Group, pod: PodChange, field: string): void {
  for (const list of ["containers", "initContainers"] as const) {
    const known = group.pod.spec[list] ?? [];
    for (const [i, change] of (pod[list] ?? []).entries()) {
      const place = `${field}: ${list}[${i}]`;
      if (!known.some(({ name }) => name === change.name)) {
        throw new InvalidSpec(place, `${group.name} has no ${change.name} among its ${list} (${namesOf(known)})`);
      }
      const instead = list === "containers" && change.env?.length ? OWN_ENV.get(change.name) : undefined;
      if (instead) throw new InvalidSpec(`${place}.env`, `set the variables of ${change.name} in ${instead}`);
      readField(container, withoutNulls(change), place);
    }
  }
}
