import {
  type EnvVar,
  envVar,
  InvalidSpec,
  type ResourceRequirements,
  readField,
  resourceRequirements,
  type TrainJob,
  toMilli,
  withoutNulls,
} from "@remuda/core/resources";
import { z } from "zod";
import { CONTAINER_OF, type Group, ROLE_LABEL } from "../template/outline.ts";
import { containerPatch, type Patch } from "../template/patch.ts";

const NODE = CONTAINER_OF.trainer;
const envList = z.array(envVar).default([]);

/** Kubernetes wants the request of any other resource to equal its limit. */
const OVERCOMMITTED = new Set(["cpu", "memory", "ephemeral-storage"]);

export function resourcePatches({ spec }: TrainJob, groups: readonly Group[]): Patch[] {
  if (!spec.trainer?.resourcesPerNode) return [];
  const asked = readField(resourceRequirements, spec.trainer.resourcesPerNode, "spec.trainer.resourcesPerNode");
  return groups.map((group) => {
    const base = group.pod.spec.containers.find(({ name }) => name === NODE)?.resources ?? {};
    return containerPatch(group, { name: NODE, resources: consistent(asked, base) });
  });
}

/** A job's request that clashes with the runtime's limit sets that limit too, and likewise the other way round. */
function consistent(asked: ResourceRequirements, base: ResourceRequirements): ResourceRequirements {
  const following = (given: "requests" | "limits", other: "requests" | "limits"): ResourceRequirements["limits"] => {
    const clashing = Object.entries(asked[given] ?? {}).filter(([name, amount]) => {
      const kept = base[other]?.[name];
      if (kept === undefined) return false;
      const [request, limit] = given === "limits" ? [kept, amount] : [amount, kept];
      return !OVERCOMMITTED.has(name) || toMilli(request) > toMilli(limit);
    });
    return clashing.length > 0 ? { ...Object.fromEntries(clashing), ...asked[other] } : asked[other];
  };
  return { ...asked, requests: following("limits", "requests"), limits: following("requests", "limits") };
}

export function trainerEnv({ spec }: TrainJob, reserved: readonly string[]): EnvVar[] {
  const env = readField(envList, withoutNulls(spec.trainer?.env), "spec.trainer.env");
  const taken = env.find(({ name }) => reserved.includes(name));
  if (taken) throw new InvalidSpec("spec.trainer.env", `${taken.name} is set by the runtime's framework; remove it`);
  return env;
}

export function initializerPatches({ spec }: TrainJob, groups: readonly Group[]): Patch[] {
  return (["dataset", "model"] as const).flatMap((what) => {
    const asked = spec.initializer?.[what];
    if (!asked) return [];
    const [field, role] = [`spec.initializer.${what}`, `${what}-initializer`];
    const targets = groups.filter((group) => group.role === role);
    if (targets.length === 0 || !targets.every(({ pod }) => pod.spec.containers.some(({ name }) => name === role))) {
      const needed = `a replicated job labelled ${ROLE_LABEL}: ${role}, with a container of that name`;
      throw new InvalidSpec(field, `the runtime needs ${needed}`);
    }
    const own = readField(envList, withoutNulls(asked.env), `${field}.env`);
    const location = asked.storageUri ? [{ name: "STORAGE_URI", value: asked.storageUri }] : undefined;
    const envFrom = asked.secretRef && [{ secretRef: asked.secretRef }];
    return targets.flatMap((group) => [
      containerPatch(group, { name: role, env: location, envFrom }),
      containerPatch(group, { name: role, env: own.length > 0 ? own : undefined }),
    ]);
  });
}
