import { type Controller, type Factory, registerGauge } from "@remuda/core/controller";
import {
  controllerOf,
  findCondition,
  isTrue,
  type KubeObject,
  type RayCluster,
  type RayJob,
  type RayService,
} from "@remuda/core/resources";
import type { Registry } from "prom-client";
import { PROVISIONED } from "./cluster/conditions.ts";

interface Metric<T> {
  help: string;
  /** Beside the object's name, namespace and UID. */
  labels?: Record<string, (object: T) => string>;
  /** 1 unless given. Undefined leaves the object out. */
  value?: (object: T) => number | undefined;
}

function secondsBetween(from: string | undefined, to: string | undefined): number | undefined {
  return from && to ? (Date.parse(to) - Date.parse(from)) / 1000 : undefined;
}

function conditionMetric(help: string, type: string): Metric<RayCluster | RayService> {
  return { help, labels: { condition: ({ status }) => String(isTrue(status?.conditions, type)) } };
}

const CLUSTER_METRICS: Record<string, Metric<RayCluster>> = {
  cluster_info: { help: "One for each RayCluster.", labels: { owner_kind: (c) => controllerOf(c)?.kind ?? "None" } },
  cluster_condition_provisioned: conditionMetric("Whether its pods have all been ready.", PROVISIONED),
  cluster_provisioned_duration_seconds: {
    help: "From its creation until then.",
    value: ({ metadata, status }) => {
      const { status: is, lastTransitionTime } = findCondition(status?.conditions, PROVISIONED) ?? {};
      return is === "True" ? secondsBetween(metadata.creationTimestamp, lastTransitionTime) : undefined;
    },
  },
};

const stateOf = ({ status }: RayJob): string => status?.jobDeploymentStatus ?? "";
const retriesOf = (job: RayJob): string =>
  String(Math.max((job.status?.failed ?? 0) - Number(stateOf(job) === "Failed"), 0));

const JOB_METRICS: Record<string, Metric<RayJob>> = {
  job_info: { help: "One for each RayJob." },
  job_deployment_status: { help: "How far each RayJob has come.", labels: { deployment_status: stateOf } },
  job_execution_duration_seconds: {
    help: "How long its last attempt took.",
    labels: { job_deployment_status: stateOf, retry_count: retriesOf },
    value: ({ status }) => secondsBetween(status?.startTime, status?.endTime),
  },
};

const SERVICE_METRICS: Record<string, Metric<RayService>> = {
  service_info: { help: "One for each RayService." },
  service_condition_ready: conditionMetric("Whether it takes requests.", "Ready"),
  service_condition_upgrade_in_progress: conditionMetric("Whether it has two clusters.", "UpgradeInProgress"),
};

/** KubeRay's metrics under its names, so that dashboards and alerts go on working. They are read from the caches. */
export function registerMetrics(factory: Factory, registry: Registry): void {
  function register<T extends KubeObject>({ cache }: Controller<T>, metrics: Record<string, Metric<T>>): void {
    for (const [metric, { help, labels = {}, value = () => 1 }] of Object.entries(metrics)) {
      const labelNames = ["name", "namespace", "uid", ...Object.keys(labels)];
      // Only the leader reports, or a sum over the replicas would count each object twice.
      registerGauge(registry, { name: `kuberay_${metric}`, help, labelNames }, () =>
        (factory.active ? cache.listValid() : []).map((object) => {
          const { name, namespace = "", uid } = object.metadata;
          const own = Object.entries(labels).map(([label, read]) => [label, read(object)]);
          return [{ name, namespace, uid, ...Object.fromEntries(own) }, value(object)];
        }),
      );
    }
  }
  register(factory.ray.rayCluster, CLUSTER_METRICS);
  register(factory.ray.rayJob, JOB_METRICS);
  register(factory.ray.rayService, SERVICE_METRICS);
}
