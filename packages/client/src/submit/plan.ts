import { posix } from "node:path";
import {
  apiVersionOf,
  ConfigMap,
  type Kind,
  type Manifest,
  RayJob,
  Secret,
  SUBMITTED_BY,
  SWEEP,
  SWEEP_INDEX,
  SWEEP_MAX_RUNNING,
  SWEEP_VALUES,
  SWEEP_WAITING,
  TrainingRuntime,
  TrainJob,
} from "@remuda/core/resources";
import { MAX_RUN_SECONDS } from "@remuda/core/workload";
import type { Folder } from "./folder.ts";
import { checkName, RUN } from "./names.ts";
import type { Program, SecretVariable } from "./program.ts";
import { rayJobSpec } from "./ray-job.ts";
import type { RunSettings } from "./settings.ts";
import { fill, filledLength, type Values } from "./sweep.ts";
import { adaptRuntime, DEFAULT_RUNTIME, type RuntimeSpec, trainJobSpec } from "./train-job.ts";

export const DEFAULT_MAX_RUNNING = 10;
/** A Secret holds at most 1 MiB. */
const PART_BYTES = 1_000_000;
const MOST_FILLED_MIB = 32;

export interface RunRequest {
  namespace: string;
  name: string;
  /** Makes the names of the Secrets and the runtime differ from those of an earlier job of the same name. */
  id: string;
  command: readonly string[];
  settings: RunSettings;
  /** One entry for each job. */
  sweep: readonly Values[] | undefined;
  folder: Pick<Folder, "archive" | "files">;
}

/** What had to be asked of the cluster. */
export interface References {
  /** Whether the namespace is known to draw on a GpuQueue. */
  hasQueue?: boolean;
  user: string | undefined;
  secretVariables: readonly SecretVariable[];
  /** The runtime that the settings name. It has no spec if the user may not read it. */
  runtime: { kind: string; name: string; spec: RuntimeSpec | undefined } | undefined;
}

/** All the objects of one `run`. The jobs own the others. */
export interface Submission {
  namespace: string;
  sweep: string | undefined;
  jobs: Manifest[];
  runtime: Manifest | undefined;
  secrets: Manifest[];
  /** In a sweep, an empty ConfigMap that owns the Secrets. They are large, and would be rewritten as each job goes. */
  codeOwner?: Manifest | undefined;
}

const typeOf = (kind: Kind): { apiVersion: string; kind: string } => ({
  apiVersion: apiVersionOf(kind),
  kind: kind.kind,
});

export function planRun(request: RunRequest, references: References): Submission {
  const { namespace, name, id, sweep, folder } = request;
  const settings = checked(request);
  const attached = (suffix = ""): Manifest["metadata"] => ({
    namespace,
    name: `${name}-${id}${suffix}`,
    labels: { [RUN]: id },
  });
  const secrets = Array.from({ length: Math.ceil(folder.archive.length / PART_BYTES) }, (_, i) => {
    const part = folder.archive.subarray(i * PART_BYTES, (i + 1) * PART_BYTES).toString("base64");
    return { ...typeOf(Secret), metadata: attached(`-${i}`), immutable: true, data: { part } };
  });
  const own = settings.ray ? undefined : ownRuntime(settings, references);
  const runtime = own && { ...typeOf(TrainingRuntime), metadata: attached(), spec: own };
  const runtimeRef = runtime
    ? { kind: runtime.kind, name: runtime.metadata.name }
    : { kind: references.runtime?.kind ?? "", name: settings.runtime ?? "" };

  // A queue counts a time limit from admission. The kinds' own deadlines would run down while the job waits.
  const queueLimit = references.hasQueue && settings.gpus ? settings.timeLimit : undefined;
  const jobs = (sweep ?? [{}]).map((values): Manifest => {
    const env = Object.fromEntries(
      Object.entries(settings.env ?? {}).map(([key, value]) => [key, fill(value, values)]),
    );
    const program: Program = {
      command: request.command.map((word) => fill(word, values)),
      settings: { ...settings, env, ...(queueLimit && { timeLimit: undefined }) },
      secretVariables: references.secretVariables,
      parts: secrets.map(({ metadata }) => metadata.name),
    };
    const annotations = {
      [RUN]: id,
      ...(references.user && { [SUBMITTED_BY]: references.user }),
      ...(queueLimit && { [MAX_RUN_SECONDS]: String(Math.ceil(queueLimit)) }),
      ...(sweep && { [SWEEP_VALUES]: JSON.stringify(values) }),
    };
    const metadata = { namespace, name, labels: settings.labels, annotations };
    if (settings.ray) return { ...typeOf(RayJob), metadata, spec: rayJobSpec(program) };
    return { ...typeOf(TrainJob), metadata, spec: trainJobSpec(program, runtimeRef, own ?? references.runtime?.spec) };
  });
  const maxRunning = settings.maxRunning ?? DEFAULT_MAX_RUNNING;
  const codeOwner = sweep && secrets.length > 0 ? { ...typeOf(ConfigMap), metadata: attached() } : undefined;
  return {
    namespace,
    codeOwner,
    sweep: sweep && name,
    jobs: sweep ? asSweep(name, jobs, maxRunning) : jobs,
    runtime,
    secrets,
  };
}

/** Numbers the jobs. Those past the cap are suspended, for the gc service to resume. */
export function asSweep(name: string, jobs: readonly Manifest[], maxRunning: number): Manifest[] {
  return jobs.map((job, i) => {
    const waits = i >= maxRunning;
    const marks = {
      [SWEEP_INDEX]: String(i),
      [SWEEP_MAX_RUNNING]: String(maxRunning),
      ...(waits && { [SWEEP_WAITING]: "true" }),
    };
    const { labels, annotations } = job.metadata;
    const metadata = {
      ...job.metadata,
      name: `${name}-${i}`,
      labels: { ...labels, [SWEEP]: name },
      annotations: { ...annotations, ...marks },
    };
    return { ...job, metadata, spec: Object.assign({}, job.spec, waits && { suspend: true }) };
  });
}

function ownRuntime({ retries, priority }: RunSettings, { runtime }: References): RuntimeSpec | undefined {
  if (!runtime) return adaptRuntime(DEFAULT_RUNTIME, { retries: retries ?? 0, priority });
  if (retries === undefined && !priority) return undefined;
  if (runtime.spec) return adaptRuntime(runtime.spec, { retries, priority });
  throw new Error(`--retries and --priority need a copy of ${runtime.kind} ${runtime.name}, which you may not read`);
}

/** The settings, once those that depend on each other or on the folder are known to agree. */
function checked({ name, command, settings, sweep, folder }: RunRequest): RunSettings {
  const { ray, runtime, gpus, gpuModel, gpuMemory, nodes = 1, env = {} } = settings;
  checkName(name, (sweep ? `-${sweep.length - 1}`.length : 0) + (ray ? 0 : Math.max(String(nodes - 1).length - 2, 0)));
  if (ray && runtime) throw new Error("--runtime is for a TrainJob, and cannot go with --ray");
  if (gpuModel && gpus === undefined && !gpuMemory) throw new Error("--gpu-model needs --gpus");
  const texts = [...command, ...Object.values(env)];
  if (sweep && filledLength(texts, sweep) > MOST_FILLED_MIB * 2 ** 20)
    throw new Error(`--sweep: its jobs' commands and variables may come to at most ${MOST_FILLED_MIB} MiB`);
  const unused = Object.keys(sweep?.[0] ?? {}).find((key) => !texts.some((text) => text.includes(`{${key}}`)));
  if (unused)
    throw new Error(
      `--sweep: {${unused}} is in neither the command nor an --env value, so its jobs would all be the same`,
    );

  const requirements = settings.requirements && posix.normalize(settings.requirements.replaceAll("\\", "/"));
  if (requirements && !folder.files.includes(requirements)) {
    throw new Error(
      `--requirements: ${requirements} is not among the files that are sent; give its path within the folder`,
    );
  }
  return { ...settings, requirements };
}
