import { z } from "zod";
import { conditions } from "../conditions.ts";
import { dateTime, int32, int64, openObject } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { lifecycle } from "../lifecycle.ts";
import { envelope } from "../object.ts";
import { rayClusterStatus } from "./cluster.ts";
import { rayClusterSpec } from "./cluster-spec.ts";
import { managedBy } from "./rules.ts";

const upgradeStrategy = z.object({
  type: z
    .string()
    .optional()
    .describe(
      "When rayClusterConfig changes, NewCluster moves to a second cluster at once, NewClusterWithIncrementalUpgrade does so in steps, and None does nothing.",
    ),
  clusterUpgradeOptions: z
    .object({
      gatewayClassName: z.string(),
      intervalSeconds: int32,
      stepSizePercent: int32,
      maxSurgePercent: int32.default(100),
    })
    .optional(),
});

const spec = z.object({
  rayClusterConfig: rayClusterSpec,
  serveConfigV2: z.string().optional().describe("Ray Serve's config, as YAML. An edit is applied in place."),
  upgradeStrategy: upgradeStrategy.optional(),
  serveService: openObject.optional().describe("A template of the Service that takes requests."),
  excludeHeadPodFromServeSvc: z.boolean().optional(),
  rayClusterDeletionDelaySeconds: int32.min(0).optional().describe("How long a replaced cluster stays; 60 by default."),
  suspend: z.boolean().optional().describe("Deletes the clusters and Services until it is cleared."),
  managedBy: managedBy.optional(),
  serviceUnhealthySecondThreshold: int32.optional().describe("Has no effect."),
  deploymentUnhealthySecondThreshold: int32.optional().describe("Has no effect."),
});
export type RayServiceSpec = z.infer<typeof spec>;

const health = {
  status: z.string().optional(),
  message: z.string().optional(),
  healthLastUpdateTime: dateTime.optional().describe("Kept for v1alpha1, and never set."),
};
const application = z.object({ ...health, serveDeploymentStatuses: z.record(z.string(), z.object(health)).optional() });
export type ServeApplication = z.infer<typeof application>;

const serveStatus = z.object({
  rayClusterName: z.string().optional(),
  rayClusterStatus: rayClusterStatus.optional(),
  applicationStatuses: z.record(z.string(), application).optional(),
  serveConfigHash: z.string().optional().describe("A digest of the Serve config that this cluster last accepted."),
  serveConfigV2: z.string().optional().describe("That config, which a new head of this cluster is given."),
  targetCapacity: int32.optional(),
  trafficRoutedPercent: int32.optional(),
  lastTrafficMigratedTime: dateTime.optional(),
});
export type ServeStatus = z.infer<typeof serveStatus>;

const status = z.object({
  activeServiceStatus: serveStatus.optional().describe("The cluster that takes requests."),
  pendingServiceStatus: serveStatus.optional().describe("The cluster that is being prepared."),
  numServeEndpoints: int32.optional(),
  serviceStatus: z.string().optional().describe("Running while the Ready condition is true."),
  conditions: conditions.optional(),
  lastUpdateTime: dateTime.optional(),
  observedGeneration: int64.optional(),
  lifecycle: lifecycle.optional(),
});
export type RayServiceStatus = z.infer<typeof status>;

const schema = z.object({ ...envelope, spec, status: status.optional() });

export type RayService = z.infer<typeof schema>;
export const RayService = defineKind({
  group: "ray.io",
  version: "v1",
  kind: "RayService",
  plural: "rayservices",
  schema,
  crd: {
    categories: ["all"],
    olderVersions: [{ name: "v1alpha1", schema: schema.extend({ spec: spec.partial({ rayClusterConfig: true }) }) }],
    columns: [
      { name: "service status", type: "string", jsonPath: ".status.serviceStatus" },
      { name: "num serve endpoints", type: "string", jsonPath: ".status.numServeEndpoints" },
      { name: "reason", type: "string", jsonPath: ".status.lifecycle.reason", priority: 1 },
    ],
  },
});
