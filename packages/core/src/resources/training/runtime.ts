import { z } from "zod";
import { int32, int64, keyedBy, openObject, rules } from "../fields.ts";
import { type CrdOptions, clusterScoped, defineKind } from "../kind.ts";
import { envelope } from "../object.ts";
import { embeddedMeta, positiveCount, processCount, TRAINER_API, text } from "./fields.ts";
import { jobSetSpec } from "./job-set-spec.ts";

const injectionTarget = z.object({
  jobName: text(253, 1),
  containerNames: z.array(text(63)).meta({
    minItems: 1,
    maxItems: 8,
    "x-kubernetes-list-type": "set",
    ...rules({ rule: "!('node' in self)", message: "must not name node, which always gets the variables" }),
  }),
});

const torch = z.object({
  numProcPerNode: processCount.default("auto"),
  envInjection: z
    .object({
      targets: z
        .array(injectionTarget)
        .meta({ ...keyedBy("jobName"), maxItems: 16 })
        .optional(),
    })
    .optional()
    .describe("More containers that get the PET_ variables."),
  elasticPolicy: z
    .object({
      maxRestarts: int32.optional(),
      minNodes: int32.optional(),
      maxNodes: int32.optional(),
      metrics: z.array(openObject).optional(),
    })
    .optional()
    .describe("Lets the job grow and shrink with what its GpuQueue grants. numNodes overrules it."),
});

const mpi = z.object({
  numProcPerNode: positiveCount.default(1).describe("Slots in each pod. 1 is raised to the number of GPUs."),
  mpiImplementation: z.enum(["OpenMPI", ""]).default("OpenMPI"),
  sshAuthMountPath: text(4096).default("/root/.ssh"),
  runLauncherAsNode: z.boolean().default(false).describe("Whether the launcher counts as one of the nodes."),
});

const frameworks = {
  torch: torch.optional(),
  mpi: mpi.optional(),
  jax: z.object({}).optional(),
  xgboost: z.object({}).optional(),
  flux: z.object({ numProcPerNode: int32.default(1).describe("Processes in each pod.") }).optional(),
};

const chosen = Object.keys(frameworks).map((name) => `has(self.${name})`);

const mlPolicy = z
  .object({ numNodes: positiveCount.optional().describe("How many pods train; 1 if absent."), ...frameworks })
  .meta(rules({ rule: `[${chosen.join(", ")}].filter(x, x).size() <= 1`, message: "may name only one framework" }));
export type MlPolicy = z.infer<typeof mlPolicy>;

const podGroupPolicy = z.object({
  coscheduling: z.object({ scheduleTimeoutSeconds: int32.default(60) }).optional(),
  volcano: z
    .object({
      networkTopology: z
        .object({ mode: z.enum(["hard", "soft"]).default("hard"), highestTierAllowed: int64.default(1) })
        .optional(),
    })
    .optional(),
});

const spec = z.object({
  mlPolicy: mlPolicy.optional().describe("The framework whose variables and files the pods get."),
  podGroupPolicy: podGroupPolicy.optional().describe("Makes PodGroups for a gang scheduler that is installed."),
  template: z.object({ metadata: embeddedMeta.optional(), spec: jobSetSpec.optional() }).optional(),
});

const schema = z.object({ ...envelope, spec: spec.optional() });

const crd: CrdOptions = {
  columns: [
    { name: "Framework", type: "string", jsonPath: ".metadata.labels.trainer\\.kubeflow\\.org/framework" },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ],
};

/** Either kind of runtime: the two share one spec. */
export type TrainingRuntime = z.infer<typeof schema>;

const shared = { ...TRAINER_API, schema, crd };
export const TrainingRuntime = defineKind({ ...shared, kind: "TrainingRuntime", plural: "trainingruntimes" });
export const ClusterTrainingRuntime = clusterScoped(
  defineKind({ ...shared, kind: "ClusterTrainingRuntime", plural: "clustertrainingruntimes" }),
);
