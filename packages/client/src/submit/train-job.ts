import { isRecord, type OpenObject, type TrainingRuntime } from "@remuda/core/resources";
import {
  environmentOf,
  literal,
  type Program,
  podMetadataOf,
  quoted,
  resourcesOf,
  unpackCommands,
  volumesOf,
  WORK,
} from "./program.ts";
import type { RunSettings } from "./settings.ts";

export type RuntimeSpec = NonNullable<TrainingRuntime["spec"]>;
type Group = NonNullable<NonNullable<NonNullable<RuntimeSpec["template"]>["spec"]>["replicatedJobs"]>[number];

/** That of `deploy/runtimes/torch.yaml`. */
export const DEFAULT_IMAGE = "pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime";
const STEP = "trainer.kubeflow.org/trainjob-ancestor-step";
const NODE = "node";

/** What a job starts from unless it names a runtime. Apply `adaptRuntime` to it. */
export const DEFAULT_RUNTIME: RuntimeSpec = {
  mlPolicy: { numNodes: 1, torch: { numProcPerNode: "auto" } },
  template: {
    spec: {
      replicatedJobs: [
        {
          name: NODE,
          groupName: "default",
          replicas: 1,
          template: {
            metadata: { labels: { [STEP]: "trainer" } },
            spec: {
              template: {
                spec: {
                  // As process 1, a program without a handler would ignore SIGTERM, and hold its GPUs until it is killed.
                  shareProcessNamespace: true,
                  containers: [
                    {
                      name: NODE,
                      image: DEFAULT_IMAGE,
                      workingDir: WORK,
                      terminationMessagePolicy: "FallbackToLogsOnError",
                      // PyTorch's data loaders and NCCL need more than a container's 64 MiB.
                      volumeMounts: [{ name: "shm", mountPath: "/dev/shm" }],
                    },
                  ],
                  volumes: [{ name: "shm", emptyDir: { medium: "Memory" } }],
                },
              },
            },
          },
        },
      ],
    },
  },
};

const fieldsOf = (value: unknown): OpenObject => (isRecord(value) ? value : {});

/** A TrainJob has no field for retries or for a priority, so they go into a runtime of its own. */
export function adaptRuntime(
  runtime: RuntimeSpec,
  { retries, priority }: Pick<RunSettings, "retries" | "priority">,
): RuntimeSpec {
  const adapt = (group: Group): Group => {
    // The first rank to fail fails its Job, and the failure policy then restarts all of them together.
    const failsAtOnce = retries !== undefined;
    const pod = fieldsOf(group.template.spec?.template);
    const spec = {
      ...fieldsOf(pod.spec),
      ...(priority && { priorityClassName: priority }),
      ...(failsAtOnce && { restartPolicy: "Never" }),
    };
    const job = { ...group.template.spec, ...(failsAtOnce && { backoffLimit: 0 }), template: { ...pod, spec } };
    return { ...group, template: { ...group.template, spec: job } };
  };
  const jobSet = runtime.template?.spec;
  const retrying = retries
    ? { ...jobSet?.failurePolicy, restartStrategy: "Recreate" as const, maxRestarts: retries }
    : undefined;
  const failurePolicy = retries === undefined ? jobSet?.failurePolicy : retrying;
  const spec = { ...jobSet, failurePolicy, replicatedJobs: jobSet?.replicatedJobs?.map(adapt) };
  return { ...runtime, template: { ...runtime.template, spec } };
}

/** What `torch.distributed` reads in a program that is started without torchrun, which sets its own. */
const ONE_PROCESS_A_NODE = {
  MASTER_ADDR: "$(PET_MASTER_ADDR)",
  MASTER_PORT: "$(PET_MASTER_PORT)",
  WORLD_SIZE: "$(PET_NNODES)",
  RANK: "$(PET_NODE_RANK)",
  LOCAL_RANK: "0",
};

/** `runtime` is undefined if the user may not read it. */
export function trainJobSpec(
  program: Program,
  runtimeRef: { kind: string; name: string },
  runtime: RuntimeSpec | undefined,
): OpenObject {
  const { command, settings } = program;
  const { image, nodes, requirements, timeLimit } = settings;
  const install = requirements
    ? [`python -m pip install --quiet --disable-pip-version-check -r ${quoted(requirements)}`]
    : [];
  const script = [...unpackCommands(program), `cd ${WORK}`, ...install, 'exec "$@"'].join(" && ");
  const isDistributed = runtime?.mlPolicy?.torch && (nodes ?? runtime.mlPolicy.numNodes ?? 1) > 1;
  const { volumes, volumeMounts } = volumesOf(program);
  const pod = { metadata: podMetadataOf(settings), spec: { volumes, containers: [{ name: NODE, volumeMounts }] } };
  const replicatedJobs = nodeGroups(runtime).map((name) => ({ name, template: { spec: { template: pod } } }));
  return {
    runtimeRef,
    trainer: {
      image,
      command: ["sh", "-c", literal(script), "remuda"],
      args: command.map(literal),
      env: environmentOf(program, isDistributed ? ONE_PROCESS_A_NODE : {}),
      numNodes: nodes,
      resourcesPerNode: resourcesOf(settings),
    },
    runtimePatches: [{ manager: "remuda.dev/run", trainingRuntimeSpec: { template: { spec: { replicatedJobs } } } }],
    activeDeadlineSeconds: timeLimit,
  };
}

function nodeGroups(runtime: RuntimeSpec | undefined): string[] {
  const hasNode = ({ template }: Group): boolean => {
    const { containers } = fieldsOf(fieldsOf(template.spec?.template).spec);
    return Array.isArray(containers) && containers.some((container) => fieldsOf(container).name === NODE);
  };
  return runtime?.template?.spec?.replicatedJobs?.filter(hasNode).map(({ name }) => name) ?? [NODE];
}
