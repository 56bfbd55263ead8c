import { InvalidSpec, type KubeObject, type Manifest } from "@remuda/core/resources";
import { JOB_NAME } from "../template/names.ts";
import type { Group, Layout } from "../template/outline.ts";
import type { Patch } from "../template/patch.ts";

export interface VolumeClaim {
  manifest: Manifest;
  /** It outlives the job, so it has no owner. */
  retained: boolean;
}

/** A claim for each template of `volumeClaimPolicies`, and a volume for it in each group that mounts its name. */
export function volumeClaims(
  job: KubeObject,
  { at, spec, groups }: Layout,
): { claims: VolumeClaim[]; patches: Patch[] } {
  const claims = new Map<string, VolumeClaim>();
  const patches: Patch[] = [];
  for (const [i, { templates = [], retentionPolicy }] of (spec.volumeClaimPolicies ?? []).entries()) {
    for (const [j, template] of templates.entries()) {
      const field = at(`volumeClaimPolicies[${i}].templates[${j}].metadata`);
      const { name, namespace, labels, annotations } = template.metadata ?? {};
      if (!name || claims.has(name))
        throw new InvalidSpec(`${field}.name`, "must be given, and differ from the others");
      if (namespace) throw new InvalidSpec(`${field}.namespace`, "must be absent: a claim is in its job's namespace");

      const mounting = groups.filter((group) => mounts(group, name));
      if (mounting.length === 0) throw new InvalidSpec(`${field}.name`, `no container mounts ${name}`);
      const claimName = `${name}-${job.metadata.name}`;
      const volumes = [{ name, persistentVolumeClaim: { claimName } }];
      for (const group of mounting) {
        // A volume that the pod has already, perhaps from an override, is the user's choice.
        const own = group.pod.spec.volumes?.some((volume) => volume.name === name);
        if (!own) patches.push({ group: group.name, pod: { spec: { volumes } } });
      }
      const metadata = {
        name: claimName,
        namespace: job.metadata.namespace,
        labels: { ...labels, [JOB_NAME]: job.metadata.name },
        annotations,
      };
      const retained = retentionPolicy?.whenDeleted === "Retain";
      claims.set(name, { manifest: { metadata, spec: template.spec }, retained });
    }
  }
  return { claims: [...claims.values()], patches };
}

function mounts({ pod: { spec } }: Group, volume: string): boolean {
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  return containers.some(({ volumeMounts }) => volumeMounts?.some(({ name }) => name === volume));
}
