import { bareKind, isDeleting, JobSet, type Kind, type KubeObject, type Pod, TrainJob } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { waitFor } from "@remuda/sandbox";
import type { TestCluster } from "./cluster.ts";
import type { JobSetBuilder, RuntimeBuilder, TrainJobBuilder } from "./training.ts";

/** An object with every field that the API server holds, and not only those that controllers read. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Whole = KubeObject & Record<string, any>;

export const wholeKind = (apiVersion: string, kind: string, plural: string) =>
  bareKind(apiVersion, kind, plural, "none") as Kind<Whole>;
export const WholeJob = wholeKind("batch/v1", "Job", "jobs");

/** The Jobs and pods of a TrainJob or a JobSet. */
class JobsOfRun {
  readonly ref: { namespace: string; name: string };
  private readonly selector: string;

  constructor(
    protected readonly cluster: TestCluster,
    readonly namespace: string,
    readonly name: string,
  ) {
    this.ref = { namespace, name };
    this.selector = `jobset.sigs.k8s.io/jobset-name=${name}`;
  }

  jobs() {
    return this.cluster.list(WholeJob, this.namespace, this.selector);
  }

  async jobNames() {
    return (await this.jobs()).map(({ metadata }) => metadata.name);
  }

  pods(group?: string) {
    return this.cluster.pods(
      this.namespace,
      this.selector + (group ? `,jobset.sigs.k8s.io/replicatedjob-name=${group}` : ""),
    );
  }

  /** A group's pods in order of rank, once exactly so many are running. */
  running(group: string, count: number): Promise<Pod[]> {
    const look = async () => {
      const pods = (await this.pods(group)).filter((pod) => !isDeleting(pod) && !isPodFinished(pod));
      return pods.length === count && pods.every(({ status }) => status?.phase === "Running") && pods;
    };
    return waitFor(`${count} pods of ${this.name}-${group} to run`, look, { timeoutMs: 90_000 });
  }

  /** On simulated nodes: ends all of a group's pods. */
  async finish(group: string, count: number, code = 0) {
    for (const pod of await this.running(group, count)) await this.cluster.sandbox.simulated.exit(pod.metadata, code);
  }

  /** What a group's pods have printed, in order of rank. */
  async logs(group: string) {
    return Promise.all((await this.pods(group)).map((pod) => this.cluster.sandbox.podLog(pod.metadata)));
  }
}

/** One TrainJob in a test cluster. */
export class TrainingRun extends JobsOfRun {
  /** Applies a job, and its runtime if given, in a new namespace unless one is given. */
  static async start(cluster: TestCluster, job: TrainJobBuilder, runtime?: RuntimeBuilder, namespace?: string) {
    const run = new TrainingRun(cluster, namespace ?? (await cluster.namespace()), job.name);
    await cluster.sandbox.apply(runtime ? [runtime.build(), job.using(runtime).build()] : job.build(), run.namespace);
    return run;
  }

  async status() {
    return (await this.cluster.get(TrainJob, this.ref))?.status ?? {};
  }

  /** The status, once its phase or its reason is this. */
  async reaches(state: string, also: (status: NonNullable<TrainJob["status"]>) => unknown = () => true) {
    const check = ({ status }: TrainJob) =>
      status && [status.phase, status.lifecycle?.reason].includes(state) && also(status);
    check.toString = () => `${state} and ${String(also)}`;
    return (await this.cluster.until(TrainJob, this.ref, check)).status!;
  }

  change(spec: object) {
    return this.cluster.kube.client(TrainJob).patch(this.ref, { spec });
  }

  delete() {
    return this.cluster.kube.client(TrainJob).delete(this.ref);
  }

  eventTypes() {
    return this.cluster.eventTypes({ kind: "TrainJob", ...this.ref });
  }
}

/** One JobSet in a test cluster. */
export class JobSetRun extends JobsOfRun {
  /** Applies it in a new namespace, unless one is given. */
  static async start(cluster: TestCluster, jobSet: JobSetBuilder, namespace?: string) {
    const run = new JobSetRun(cluster, namespace ?? (await cluster.namespace()), jobSet.name);
    await cluster.sandbox.apply(jobSet.build(), run.namespace);
    return run;
  }

  get client() {
    return this.cluster.kube.client(JobSet);
  }

  /** The status, once its phase or its reason is this. */
  async reaches(state: string, also: (status: NonNullable<JobSet["status"]>) => unknown = () => true) {
    const check = ({ status }: JobSet) =>
      status && [status.lifecycle?.phase, status.lifecycle?.reason].includes(state) && also(status);
    check.toString = () => `${state} and ${String(also)}`;
    return (await this.cluster.until(JobSet, this.ref, check)).status!;
  }

  change(spec: object) {
    return this.client.patch(this.ref, { spec });
  }

  eventTypes() {
    return this.cluster.eventTypes({ kind: "JobSet", ...this.ref });
  }
}
