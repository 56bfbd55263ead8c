import { JobSet, type Kind, type KubeObject, type Manifest, TrainingRuntime, TrainJob } from "@remuda/core/resources";

const apiVersion = "trainer.kubeflow.org/v1alpha1";
const ROLE = "trainer.kubeflow.org/trainjob-ancestor-step";

type Fields = Record<string, unknown>;

/** A manifest as the API server would hand it back, for tests that have none. */
export function asStored<T extends KubeObject>(kind: Kind<T>, manifest: Manifest): T {
  const stamps = {
    uid: `uid-${manifest.metadata.name}`,
    resourceVersion: "1",
    creationTimestamp: "2026-01-01T00:00:00Z",
  };
  return kind.schema.parse({ ...manifest, metadata: { namespace: "team", ...stamps, ...manifest.metadata } });
}

/** One entry of `replicatedJobs`, with a single container. */
export class GroupBuilder {
  private readonly entry: Fields = {};
  private readonly waits: Fields[] = [];
  private readonly labels: Fields = {};
  private readonly jobSpec: Fields = {};
  private readonly podSpec: Fields = {};
  private readonly podAnnotations: Fields = {};
  private readonly main: Fields;

  constructor(readonly name: string) {
    this.main = { name: name.endsWith("-initializer") ? name : "node", image: "busybox:1.36" };
  }

  role(role: string) {
    this.labels[ROLE] = role;
    return this;
  }

  replicas(replicas: number) {
    this.entry.replicas = replicas;
    return this;
  }

  after(name: string, status: "Ready" | "Complete" = "Complete") {
    this.waits.push({ name, status });
    return this;
  }

  job(fields: Fields) {
    Object.assign(this.jobSpec, fields);
    return this;
  }

  pod(fields: Fields) {
    Object.assign(this.podSpec, fields);
    return this;
  }

  container(fields: Fields) {
    Object.assign(this.main, fields);
    return this;
  }

  gpus(count: number) {
    return this.container({ resources: { limits: { "nvidia.com/gpu": count } } });
  }

  /** Each Job runs this many pods to their end. */
  pods(count: number) {
    return this.job({ parallelism: count, completions: count });
  }

  /** What `restartStrategy: InPlaceRestart` demands. */
  inPlace(pods: number) {
    return this.pods(pods).job({ backoffLimit: 2 ** 31 - 1, podReplacementPolicy: "Failed" });
  }

  /** The first pod to fail fails its Job. */
  failFast() {
    return this.job({ backoffLimit: 0 }).pod({ restartPolicy: "Never" });
  }

  annotated(annotations: Record<string, string>) {
    Object.assign(this.podAnnotations, annotations);
    return this;
  }

  /** On simulated nodes, its pods succeed after this long. */
  seconds(seconds: number) {
    this.podAnnotations["sandbox.remuda.dev/simulated-seconds"] = String(seconds);
    return this;
  }

  build() {
    const pod = { metadata: { annotations: this.podAnnotations }, spec: { containers: [this.main], ...this.podSpec } };
    return {
      name: this.name,
      ...this.entry,
      ...(this.waits.length > 0 && { dependsOn: this.waits }),
      template: { metadata: { labels: this.labels }, spec: { ...this.jobSpec, template: pod } },
    };
  }
}

export const group = (name: string) => new GroupBuilder(name);
export const trainer = (name = "node") => group(name).role("trainer");
export const initializer = (what: "dataset" | "model" = "dataset") =>
  group(`${what}-initializer`).role(`${what}-initializer`);

/** A TrainingRuntime for torch with one trainer group, until told otherwise. */
export class RuntimeBuilder {
  kind = "TrainingRuntime";
  private readonly labels: Record<string, string> = { "trainer.kubeflow.org/framework": "torch" };
  private readonly spec: Fields = { mlPolicy: { torch: {} } };
  private readonly jobSet: Fields = {};
  private members = [trainer()];

  constructor(readonly name: string) {}

  clusterWide() {
    this.kind = "ClusterTrainingRuntime";
    return this;
  }

  label(key: string, value: string) {
    this.labels[`trainer.kubeflow.org/${key}`] = value;
    return this;
  }

  /** Replaces `mlPolicy`, or removes it. */
  policy(mlPolicy?: Fields) {
    this.spec.mlPolicy = mlPolicy;
    return this;
  }

  /** Workers, and a launcher that starts once they are ready and whose end is the job's. */
  mpi(mpi: Fields = {}, numNodes?: number) {
    return this.policy({ mpi, numNodes })
      .groups(group("node"), trainer("launcher").after("node", "Ready"))
      .template({ successPolicy: { operator: "All", targetReplicatedJobs: ["launcher"] } });
  }

  podGroups(podGroupPolicy: Fields) {
    this.spec.podGroupPolicy = podGroupPolicy;
    return this;
  }

  groups(...groups: GroupBuilder[]) {
    this.members = groups;
    return this;
  }

  /** Sets fields of `template.spec`. */
  template(fields: Fields) {
    Object.assign(this.jobSet, fields);
    return this;
  }

  restarts(maxRestarts: number, ...rules: Fields[]) {
    return this.template({ failurePolicy: { maxRestarts, rules } });
  }

  build(): Manifest {
    const template = { spec: { replicatedJobs: this.members.map((each) => each.build()), ...this.jobSet } };
    return {
      apiVersion,
      kind: this.kind,
      metadata: { name: this.name, labels: this.labels },
      spec: { ...this.spec, template },
    };
  }

  stored() {
    return asStored(TrainingRuntime, this.build());
  }
}

export const runtime = (name = "runtime") => new RuntimeBuilder(name);

export class TrainJobBuilder {
  private readonly fields: Fields = {};
  private readonly metadata: Manifest["metadata"];
  private trainerFields: Fields | undefined;

  constructor(readonly name: string) {
    this.metadata = { name };
    this.using("torch-distributed");
  }

  /** A runtime from a builder, or a ClusterTrainingRuntime by name. */
  using(runtime: RuntimeBuilder | string) {
    return this.spec({
      runtimeRef: typeof runtime === "string" ? { name: runtime } : { name: runtime.name, kind: runtime.kind },
    });
  }

  in(namespace: string) {
    this.metadata.namespace = namespace;
    return this;
  }

  labels(labels: Record<string, string>) {
    this.metadata.labels = labels;
    return this;
  }

  spec(fields: Fields) {
    Object.assign(this.fields, fields);
    return this;
  }

  trainer(fields: Fields) {
    this.trainerFields = { ...this.trainerFields, ...fields };
    return this;
  }

  nodes(numNodes: number) {
    return this.trainer({ numNodes });
  }

  gpus(perNode: number) {
    return this.trainer({ resourcesPerNode: { limits: { "nvidia.com/gpu": perNode } } });
  }

  suspended(suspend = true) {
    return this.spec({ suspend });
  }

  /** Sets `runtimePatches` to one change of a group's pod spec. */
  patch(group: string, pod: Fields) {
    return this.spec({ runtimePatches: [podPatch(group, pod)] });
  }

  build(): Manifest {
    return {
      apiVersion,
      kind: "TrainJob",
      metadata: this.metadata,
      spec: { ...this.fields, trainer: this.trainerFields },
    };
  }

  stored(status?: Fields) {
    return asStored(TrainJob, { ...this.build(), status });
  }
}

export const trainJob = (name = "job") => new TrainJobBuilder(name);

export function podPatch(name: string, spec: Fields, manager = "example.com/test") {
  const replicatedJobs = [{ name, template: { spec: { template: { spec } } } }];
  return { manager, trainingRuntimeSpec: { template: { spec: { replicatedJobs } } } };
}

export class JobSetBuilder {
  private readonly fields: Fields = {};
  private readonly metadata: Manifest["metadata"];

  constructor(
    readonly name: string,
    private readonly members: GroupBuilder[],
  ) {
    this.metadata = { name };
  }

  meta(fields: Pick<Manifest["metadata"], "labels" | "annotations">) {
    Object.assign(this.metadata, fields);
    return this;
  }

  spec(fields: Fields) {
    Object.assign(this.fields, fields);
    return this;
  }

  restarts(maxRestarts: number, ...rules: Fields[]) {
    return this.spec({ failurePolicy: { maxRestarts, rules } });
  }

  build(): Manifest {
    const spec = { replicatedJobs: this.members.map((each) => each.build()), ...this.fields };
    return { apiVersion: "jobset.x-k8s.io/v1alpha2", kind: "JobSet", metadata: this.metadata, spec };
  }

  stored(status?: Fields) {
    return asStored(JobSet, { ...this.build(), status });
  }
}

export const jobSet = (name: string, ...groups: GroupBuilder[]) => new JobSetBuilder(name, groups);
