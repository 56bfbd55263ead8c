import type { Kube } from "@remuda/core/kube";
import { type Kind, type KubeObject, RayCluster, RayCronJob, RayJob, RayService } from "@remuda/core/resources";
import { IMAGES } from "@remuda/sandbox";
import { stringify } from "yaml";

type Fields = Record<string, unknown>;

/** A head or worker group. `container` and `pod` go into its template, and the rest is the group's own fields. */
export interface GroupOptions extends Fields {
  gpus?: number;
  container?: Fields;
  pod?: Fields;
}

export function rayGroup({ gpus, container, pod, ...fields }: GroupOptions = {}) {
  const resources = gpus ? { resources: { limits: { "nvidia.com/gpu": gpus } } } : {};
  const containers = [{ name: "ray", image: IMAGES.ray, ...resources, ...container }];
  return { template: { spec: { containers, ...pod } }, ...fields };
}

abstract class Builder<T extends KubeObject> {
  protected readonly spec: Fields = {};
  private readonly metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };

  constructor(
    readonly kind: Kind<T>,
    name: string,
  ) {
    this.metadata = { name };
  }

  /** Sets any fields of the spec. */
  with(fields: Fields) {
    Object.assign(this.spec, fields);
    return this;
  }

  labelled(labels: Record<string, string>) {
    this.metadata.labels = { ...this.metadata.labels, ...labels };
    return this;
  }

  annotated(annotations: Record<string, string>) {
    this.metadata.annotations = { ...this.metadata.annotations, ...annotations };
    return this;
  }

  manifest(namespace?: string) {
    const metadata = { ...this.metadata, namespace };
    return structuredClone({ apiVersion: "ray.io/v1", kind: this.kind.kind, metadata, spec: this.spec });
  }

  create(kube: Kube, namespace: string) {
    return kube.client(this.kind).create(this.manifest(namespace));
  }

  /** As the API server would store it, for tests that have none. */
  stored(status?: Fields): T {
    const { metadata, ...rest } = this.manifest("test");
    const stamps = { uid: "uid", resourceVersion: "1", generation: 1, creationTimestamp: "2030-01-01T00:00:00Z" };
    return this.kind.schema.parse({ ...rest, metadata: { ...metadata, ...stamps }, status });
  }
}

export class RayClusterBuilder extends Builder<RayCluster> {
  constructor(name: string) {
    super(RayCluster, name);
    this.with({ rayVersion: "2.54.0" }).head({});
  }

  head(options: GroupOptions) {
    return this.with({ headGroupSpec: rayGroup(options) });
  }

  /** Adds a group. */
  workers(groupName: string, replicas: number, options: GroupOptions = {}) {
    const earlier = Array.isArray(this.spec.workerGroupSpecs) ? this.spec.workerGroupSpecs : [];
    return this.with({ workerGroupSpecs: [...earlier, { groupName, replicas, ...rayGroup(options) }] });
  }

  autoscaled(autoscalerOptions?: Fields) {
    return this.with({ enableInTreeAutoscaling: true, autoscalerOptions });
  }
}

export class RayJobBuilder extends Builder<RayJob> {
  constructor(name: string) {
    super(RayJob, name);
    this.with({ entrypoint: "python train.py" }).cluster(rayCluster());
  }

  cluster(cluster: RayClusterBuilder) {
    return this.with({ rayClusterSpec: cluster.manifest().spec });
  }

  /** Runs on a cluster that exists. */
  on(name: string) {
    return this.with({ rayClusterSpec: undefined, clusterSelector: { "ray.io/cluster": name } });
  }

  mode(submissionMode: "K8sJobMode" | "HTTPMode" | "SidecarMode" | "InteractiveMode") {
    return this.with({ submissionMode });
  }

  runs(entrypoint: string) {
    return this.with({ entrypoint });
  }
}

export class RayServiceBuilder extends Builder<RayService> {
  constructor(name: string) {
    super(RayService, name);
    this.cluster(rayCluster()).serves({ name: "app", import_path: "app:main" });
  }

  cluster(cluster: RayClusterBuilder) {
    return this.with({ rayClusterConfig: cluster.manifest().spec });
  }

  incremental(options: Fields = {}) {
    const defaults = { gatewayClassName: "stand-in", intervalSeconds: 1, stepSizePercent: 25, maxSurgePercent: 25 };
    const clusterUpgradeOptions = { ...defaults, ...options };
    return this.with({ upgradeStrategy: { type: "NewClusterWithIncrementalUpgrade", clusterUpgradeOptions } });
  }

  serves(...applications: Fields[]) {
    return this.with({ serveConfigV2: stringify({ applications }) });
  }
}

export class RayCronJobBuilder extends Builder<RayCronJob> {
  constructor(name: string) {
    super(RayCronJob, name);
    this.with({ schedule: "0 * * * *", timeZone: "UTC" }).job(new RayJobBuilder("job"));
  }

  job(job: RayJobBuilder) {
    return this.with({ jobTemplate: job.manifest().spec });
  }
}

/** `rayCluster("c").workers("gpu", 4, { gpus: 1 }).create(kube, namespace)`. Without groups it is a head alone. */
export const rayCluster = (name = "cluster") => new RayClusterBuilder(name);
export const rayJob = (name = "job") => new RayJobBuilder(name);
export const rayService = (name = "service") => new RayServiceBuilder(name);
export const rayCronJob = (name = "cron") => new RayCronJobBuilder(name);
