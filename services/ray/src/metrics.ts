import type { Factory } from "@remuda/core/controller";
import { controllerOf, findCondition, isTrue, type KubeObject } from "@remuda/core/resources";
import { Gauge, type Registry } from "@remuda/core/service";

type Sample = [labels: Record<string, string>, value: number];

/** KubeRay's metrics under its names, so that dashboards and alerts go on working. They are read from the caches. */
export function registerMetrics(factory: Factory, registry: Registry): void {
  const gauge = <T extends KubeObject>(
    cache: { list(): T[]; faultOf(object: T): unknown },
    name: string,
    help: string,
    labelNames: string[],
    sample: (object: T) => Sample | undefined,
  ): void => {
    registry.registerMetric(
      new Gauge({
        name: `kuberay_${name}`,
        help,
        labelNames: ["name", "namespace", "uid", ...labelNames],
        registers: [],
        collect() {
          this.reset();
          // A standby would make every sum twice as large.
          for (const object of factory.active ? cache.list() : []) {
            const { name, namespace, uid } = object.metadata;
            const found = cache.faultOf(object) ? undefined : sample(object);
            if (found) this.set({ name, namespace, uid, ...found[0] }, found[1]);
          }
        },
      }),
    );
  };
  const truth = (holds: boolean): Sample => [{ condition: String(holds) }, 1];
  const seconds = (from = "", to = ""): number => (Date.parse(to) - Date.parse(from)) / 1000;

  const clusters = factory.ray.rayCluster.cache;
  gauge(clusters, "cluster_info", "One for each RayCluster.", ["owner_kind"], (cluster) => [
    { owner_kind: controllerOf(cluster)?.kind ?? "None" },
    1,
  ]);
  gauge(
    clusters,
    "cluster_condition_provisioned",
    "Whether its pods have all been ready.",
    ["condition"],
    ({ status }) => truth(isTrue(status?.conditions, "RayClusterProvisioned")),
  );
  gauge(
    clusters,
    "cluster_provisioned_duration_seconds",
    "From its creation until then.",
    [],
    ({ metadata, status }) => {
      const provisioned = findCondition(status?.conditions, "RayClusterProvisioned");
      return provisioned?.status === "True"
        ? [{}, seconds(metadata.creationTimestamp, provisioned.lastTransitionTime)]
        : undefined;
    },
  );

  const jobs = factory.ray.rayJob.cache;
  gauge(jobs, "job_info", "One for each RayJob.", [], () => [{}, 1]);
  gauge(jobs, "job_deployment_status", "How far each RayJob has come.", ["deployment_status"], ({ status }) => [
    { deployment_status: status?.jobDeploymentStatus ?? "" },
    1,
  ]);
  const outcome = ["job_deployment_status", "retry_count"];
  gauge(jobs, "job_execution_duration_seconds", "How long its last attempt took.", outcome, ({ status }) => {
    if (!status?.startTime || !status.endTime) return undefined;
    const { jobDeploymentStatus = "", failed, startTime, endTime } = status;
    const retries = Math.max(failed - (jobDeploymentStatus === "Failed" ? 1 : 0), 0);
    return [{ job_deployment_status: jobDeploymentStatus, retry_count: String(retries) }, seconds(startTime, endTime)];
  });

  const services = factory.ray.rayService.cache;
  gauge(services, "service_info", "One for each RayService.", [], () => [{}, 1]);
  gauge(services, "service_condition_ready", "Whether it takes requests.", ["condition"], ({ status }) =>
    truth(isTrue(status?.conditions, "Ready")),
  );
  gauge(
    services,
    "service_condition_upgrade_in_progress",
    "Whether it has two clusters.",
    ["condition"],
    ({ status }) => truth(isTrue(status?.conditions, "UpgradeInProgress")),
  );
}
