import { escapeUnicode, parseJson, type RayJobSpec, readField, refuseIf } from "@remuda/core/resources";
import { z } from "zod";
import type { Submission } from "../dashboard/answers.ts";
import { readEmbeddedYaml } from "../embedded-yaml.ts";

/** A submission, but for its id. */
export type Work = Omit<Submission, "submission_id">;

export function readWork(spec: RayJobSpec): Work {
  const aboveZero = (amount = 0): number | undefined => (amount > 0 ? amount : undefined);
  return {
    entrypoint: spec.entrypoint ?? "",
    runtime_env: readEmbeddedYaml(spec.runtimeEnvYAML, "spec.runtimeEnvYAML"),
    metadata: spec.metadata,
    entrypoint_num_cpus: aboveZero(spec.entrypointNumCpus),
    entrypoint_num_gpus: aboveZero(spec.entrypointNumGpus),
    entrypoint_resources: readResources(spec.entrypointResources),
  };
}

function readResources(text: string | undefined): Record<string, number> | undefined {
  const field = "spec.entrypointResources";
  if (!text?.trim()) return undefined;
  const value = parseJson(z.unknown(), text);
  refuseIf(value === undefined, field, 'must be JSON such as {"TPU": 4}');
  return readField(z.record(z.string(), z.number().min(0)), value, field);
}

/** JSON that passes through a container's arguments unchanged, where the kubelet would expand `$(NAME)` and `$$`. */
export function asArgument(value: object): string {
  return escapeUnicode(JSON.stringify(value), /[$\u007f-\uffff]/g);
}
