// The parts of a pod that a TrainJob and a RayJob made by `run` have in common.
import type { OpenObject } from "@remuda/core/resources";
import { NVIDIA } from "@remuda/core/workload";
import { USE_GPU_TYPE } from "../queues/demand.ts";
import type { RunSettings } from "./settings.ts";

/** Where the folder is unpacked, and the program starts. */
export const WORK = "/remuda/work";
const PARTS = "/remuda/parts";

export interface SecretVariable {
  variable: string;
  name: string;
  key: string;
}

/** One job's program, with all that was looked up for it. */
export interface Program {
  command: readonly string[];
  settings: RunSettings;
  secretVariables: readonly SecretVariable[];
  /** The Secrets that hold the folder's archive, in order. */
  parts: readonly string[];
}

/** Text that the kubelet leaves as it is, where it would expand `$(NAME)` and turn `$$` into `$`. */
export function literal(text: string): string {
  return text.replace(/\$(?=[$(])/g, "$$$$");
}

/** One word to a POSIX shell. */
export function quoted(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function unpackCommands({ parts }: Program): string[] {
  return parts.length > 0 ? [`cat ${PARTS}/* | tar -xzof - -C ${WORK}`] : [];
}

export function volumesOf({ parts, settings: { volumes = [] } }: Program): {
  volumes: OpenObject[];
  volumeMounts: OpenObject[];
} {
  const sources = parts.map((name, i) => ({
    secret: { name, items: [{ key: "part", path: String(i).padStart(3, "0") }] },
  }));
  const all = [
    { name: "remuda-work", source: { emptyDir: {} }, mount: { mountPath: WORK } },
    ...(parts.length > 0
      ? [{ name: "remuda-parts", source: { projected: { sources } }, mount: { mountPath: PARTS } }]
      : []),
    ...volumes.map(({ claim, path, readOnly }, i) => ({
      name: `remuda-volume-${i}`,
      source: { persistentVolumeClaim: { claimName: claim } },
      mount: { mountPath: path, ...(readOnly && { readOnly }) },
    })),
  ];
  return {
    volumes: all.map(({ name, source }) => ({ name, ...source })),
    volumeMounts: all.map(({ name, mount }) => ({ name, ...mount })),
  };
}

/** The user's variables win over `ours`, whose values may refer to others as `$(NAME)`. */
export function environmentOf({ settings, secretVariables }: Program, ours: Record<string, string> = {}): OpenObject[] {
  const all = [
    ...Object.entries({ PYTHONUNBUFFERED: "1", ...ours }).map(([name, value]) => ({ name, value })),
    ...secretVariables.map(({ variable, name, key }) => ({
      name: variable,
      valueFrom: { secretKeyRef: { name, key } },
    })),
    ...Object.entries(settings.env ?? {}).map(([name, value]) => ({ name, value: literal(value) })),
  ];
  return [...new Map(all.map((each) => [each.name, each])).values()];
}

export function resourcesOf(settings: RunSettings): OpenObject | undefined {
  const { cpu, memory } = settings;
  const requests = { ...(cpu && { cpu }), ...(memory && { memory }) };
  const limits = { ...(memory && { memory }), ...gpuLimits(settings) };
  const given = Object.entries({ requests, limits }).filter(([, amounts]) => Object.keys(amounts).length > 0);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

function gpuLimits({ gpus, gpuMemory }: RunSettings): Record<string, number> {
  if (gpus === 0 || (!gpus && !gpuMemory)) return {};
  const percent = gpus && gpus < 1 ? Math.round(gpus * 100) : undefined;
  return {
    [NVIDIA.count]: Math.ceil(gpus ?? 1),
    ...(gpuMemory ? { [NVIDIA.memory]: gpuMemory } : percent && { [NVIDIA.percent]: percent }),
    ...(percent && { [NVIDIA.cores]: percent }),
  };
}

export function podMetadataOf({ gpuModel, labels = {} }: RunSettings): OpenObject | undefined {
  const metadata = {
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(gpuModel && { annotations: { [USE_GPU_TYPE]: gpuModel } }),
  };
  return Object.keys(metadata).length > 0 ? metadata : undefined;
}
