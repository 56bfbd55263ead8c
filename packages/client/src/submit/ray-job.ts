import type { OpenObject } from "@remuda/core/resources";
import {
  environmentOf,
  type Program,
  podMetadataOf,
  quoted,
  resourcesOf,
  unpackCommands,
  volumesOf,
  WORK,
} from "./program.ts";

export const DEFAULT_RAY_IMAGE = "rayproject/ray:2.54.0";

/** A cluster of `nodes` pods that are alike, the head among them, which goes when the job ends. */
export function rayJobSpec(program: Program): OpenObject {
  const { nodes = 1, requirements, retries, timeLimit } = program.settings;
  const workers = { replicas: nodes - 1, minReplicas: nodes - 1, maxReplicas: nodes - 1 };
  return {
    entrypoint: `cd ${WORK} && ${program.command.map(quoted).join(" ")}`,
    runtimeEnvYAML: requirements && JSON.stringify({ pip: [`-r ${quoted(`${WORK}/${requirements}`)}`] }),
    backoffLimit: retries,
    activeDeadlineSeconds: timeLimit,
    shutdownAfterJobFinishes: true,
    rayClusterSpec: {
      headGroupSpec: { rayStartParams: {}, template: podTemplate(program, "ray-head") },
      workerGroupSpecs:
        nodes > 1
          ? [{ groupName: "node", ...workers, rayStartParams: {}, template: podTemplate(program, "ray-worker") }]
          : undefined,
    },
  };
}

function podTemplate(program: Program, name: string): OpenObject {
  const { settings } = program;
  const { image = DEFAULT_RAY_IMAGE, cpu, memory, priority } = settings;
  const { volumes, volumeMounts } = volumesOf(program);
  const unpacking = unpackCommands(program).map((script) => {
    return {
      name: "unpack",
      image,
      command: ["sh", "-c", script],
      resources: resourcesOf({ cpu, memory }),
      volumeMounts,
    };
  });
  return {
    metadata: podMetadataOf(settings),
    spec: {
      priorityClassName: priority,
      initContainers: unpacking,
      // Ray's workers start in this folder too, so tasks can import the job's modules and read its files.
      containers: [
        { name, image, workingDir: WORK, env: environmentOf(program), resources: resourcesOf(settings), volumeMounts },
      ],
      volumes,
    },
  };
}
