import { z } from "zod";
import { int32, intOrString, keyedBy, openObject, rules } from "../fields.ts";
import { stringMap } from "../object.ts";
import { atomic, managedBy } from "./rules.ts";

const strings = z.array(z.string());
const openList = z.array(openObject);
const amounts = z.record(z.string(), intOrString);

const resources = z.object({
  limits: amounts.optional(),
  requests: amounts.optional(),
  claims: z
    .array(z.object({ name: z.string(), request: z.string().optional() }))
    .meta(keyedBy("name"))
    .optional(),
});

const group = {
  template: openObject.describe("The pod template. Its first container runs Ray."),
  rayStartParams: stringMap.optional().describe("Flags of `ray start`, without their dashes."),
  resources: stringMap.optional().describe("What each node offers to Ray, instead of its container's limits."),
  labels: stringMap.optional().describe("Set on each pod and on its Ray node."),
};

const headGroupSpec = z.object({
  ...group,
  serviceType: z.string().optional().describe("The type of the head Service."),
  headService: openObject.optional().describe("A template of the head Service."),
  enableIngress: z.boolean().optional().describe("Adds an Ingress that leads to the dashboard."),
  ingressOptions: z
    .object({
      host: z.string().optional(),
      path: z.string().optional(),
      pathType: z.enum(["Exact", "Prefix", "ImplementationSpecific"]).optional(),
      tls: z.array(z.object({ hosts: strings.meta(atomic).optional(), secretName: z.string().optional() })).optional(),
    })
    .optional(),
});
export type HeadGroupSpec = z.infer<typeof headGroupSpec>;

const workerGroupSpec = z.object({
  groupName: z.string(),
  ...group,
  replicas: int32.default(0).describe("Replicas wanted, held between minReplicas and maxReplicas."),
  minReplicas: int32.default(0),
  maxReplicas: int32.default(2 ** 31 - 1),
  numOfHosts: int32.default(1).describe("Pods in one replica. They are created and replaced together."),
  scaleStrategy: z.object({ workersToDelete: strings.optional().describe("Pods to remove, by name.") }).optional(),
  suspend: z.boolean().optional().describe("Removes the pods of this group."),
  idleTimeoutSeconds: int32.optional().describe("For autoscaler v2: how long a worker of this group may idle."),
  priority: int32.default(0).describe("For autoscaler v2: which of several fitting groups to grow."),
});
export type WorkerGroupSpec = z.infer<typeof workerGroupSpec>;

const autoscalerOptions = z.object({
  version: z.enum(["v1", "v2"]).optional(),
  idleTimeoutSeconds: int32.optional().describe("How long a worker may idle before it is removed."),
  upscalingMode: z.enum(["Default", "Aggressive", "Conservative"]).optional(),
  image: z.string().optional(),
  imagePullPolicy: z.string().optional(),
  command: strings.optional(),
  args: strings.optional(),
  resources: resources.optional(),
  securityContext: openObject.optional(),
  env: openList.optional(),
  envFrom: openList.optional(),
  volumeMounts: openList.optional(),
});

const credential = z.object({ value: z.string().optional(), valueFrom: openObject.optional() });

const gcsFaultToleranceOptions = z.object({
  backend: z
    .enum(["redis", "rocksdb"])
    .meta(rules({ rule: "self == oldSelf", message: "backend cannot be changed" }))
    .optional(),
  redisAddress: z.string().optional(),
  redisUsername: credential.optional(),
  redisPassword: credential.optional(),
  externalStorageNamespace: z.string().optional().describe("The prefix of its keys in Redis; by default, its UID."),
  storage: z
    .object({
      claimName: z.string().optional(),
      size: intOrString.optional(),
      storageClassName: z.string().optional(),
      accessModes: strings.optional(),
      subPath: z.string().optional(),
      deletionPolicy: z.enum(["DeleteWithCluster", "Retain"]).optional(),
    })
    .optional(),
});

const traffic = { ingressRules: openList.optional(), egressRules: openList.optional() };

const networkPolicy = z.object({
  mode: z.enum(["DenyAll", "DenyAllIngress", "DenyAllEgress"]).default("DenyAll"),
  head: z.object(traffic).optional(),
  worker: z.object(traffic).optional(),
  workerGroups: z
    .array(z.object({ groupName: z.string(), ...traffic }))
    .meta(keyedBy("groupName"))
    .optional(),
});

const historyServerOptions = z.object({
  collectorOptions: z
    .object({
      image: z.string().optional(),
      imagePullPolicy: z.string().optional(),
      env: openList.optional(),
      resources: resources.optional(),
    })
    .optional(),
});

export const rayClusterSpec = z.object({
  headGroupSpec,
  workerGroupSpecs: z.array(workerGroupSpec).optional(),
  rayVersion: z.string().optional().describe("The version of Ray in the images. It chooses probes, never an image."),
  enableInTreeAutoscaling: z.boolean().optional().describe("Runs Ray's autoscaler beside the head."),
  autoscalerOptions: autoscalerOptions.optional(),
  suspend: z.boolean().optional().describe("Removes every pod, and keeps the Services."),
  managedBy: managedBy.optional(),
  upgradeStrategy: z
    .object({
      type: z.enum(["Recreate", "None"]).optional().describe("Recreate replaces all pods after an edit."),
      rollingUpdate: z
        .object({
          maxUnavailable: intOrString
            .optional()
            .describe("How many replicas of a group may be unavailable, as a number or a percentage; 1 by default."),
        })
        .optional()
        .describe("In place of a type: after an edit, replaces the workers of each changed group, a few at a time."),
    })
    .optional(),
  headServiceAnnotations: stringMap.optional(),
  authOptions: z
    .object({
      mode: z.enum(["disabled", "token"]).optional().describe("token unless given."),
      secretName: z.string().optional().describe("A Secret with the key auth_token. Without one, a token is made."),
      enableK8sTokenAuth: z.boolean().optional().describe("Has Ray accept Kubernetes tokens instead."),
    })
    .optional(),
  gcsFaultToleranceOptions: gcsFaultToleranceOptions
    .optional()
    .describe("Keeps the head's state in Redis, or in RocksDB on a volume."),
  tlsOptions: z
    .object({ enabled: z.boolean().optional() })
    .optional()
    .describe("Has Ray's processes use mutual TLS, under a certificate authority of the cluster's own."),
  networkPolicy: networkPolicy.optional().describe("Isolates the pods with NetworkPolicies."),
  historyServerOptions: historyServerOptions.optional().describe("Adds the history server's collector to each pod."),
});
export type RayClusterSpec = z.infer<typeof rayClusterSpec>;
