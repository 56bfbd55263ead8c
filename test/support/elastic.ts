import { AITrainingJob, type AITrainingJobRole, type Manifest } from "@remuda/core/resources";
import type { TestCluster } from "./cluster.ts";

type Fields = Record<string, unknown>;
type Spec = Partial<AITrainingJob["spec"]>;

/** One role of an AITrainingJob. Its container is `aitj-main`, with the port 2222. Every method gives a changed copy. */
export class RoleBuilder {
  constructor(
    private readonly fields: AITrainingJobRole = {},
    private readonly main: Fields = {},
    private readonly podSpec: Fields = {},
    private readonly annotations: Record<string, string> = {},
  ) {}

  with(fields: AITrainingJobRole) {
    return new RoleBuilder({ ...this.fields, ...fields }, this.main, this.podSpec, this.annotations);
  }

  container(fields: Fields) {
    return new RoleBuilder(this.fields, { ...this.main, ...fields }, this.podSpec, this.annotations);
  }

  pod(fields: Fields) {
    return new RoleBuilder(this.fields, this.main, { ...this.podSpec, ...fields }, this.annotations);
  }

  /** Annotates its pods, for example with the sandbox's `SIMULATED_SECONDS`. */
  annotated(annotations: Record<string, string>) {
    return new RoleBuilder(this.fields, this.main, this.podSpec, { ...this.annotations, ...annotations });
  }

  restarts(restartPolicy: AITrainingJobRole["restartPolicy"], restartScope?: AITrainingJobRole["restartScope"]) {
    return this.with({ restartPolicy, restartScope });
  }

  elastic(edlPolicy: "Manual" | "Auto", minReplicas: number, maxReplicas: number) {
    return this.with({ edlPolicy, minReplicas, maxReplicas });
  }

  gpus(count: number) {
    return this.container({ resources: { limits: { "nvidia.com/gpu": count } } });
  }

  on(node: string) {
    return this.pod({ nodeSelector: { "kubernetes.io/hostname": node } });
  }

  build(): AITrainingJobRole {
    const main = { name: "aitj-main", image: "trainer", ports: [{ name: "aitj-rpc", containerPort: 2222 }] };
    const spec = { containers: [{ ...main, ...this.main }], ...this.podSpec };
    return { template: { metadata: { annotations: this.annotations }, spec }, ...this.fields };
  }
}

/** `aiJob("mnist").role("worker", replicas(2).restarts("OnFailure")).build(namespace)` */
export class AIJobBuilder {
  constructor(
    private readonly metadata: Manifest["metadata"],
    private readonly spec: Spec = {},
  ) {}

  role(name: string, role = replicas(1)) {
    return this.with({ replicaSpecs: { ...this.spec.replicaSpecs, [name]: role.build() } });
  }

  with(spec: Spec) {
    return new AIJobBuilder(this.metadata, { ...this.spec, ...spec });
  }

  annotated(annotations: Record<string, string>) {
    return this.meta({ annotations: { ...this.metadata.annotations, ...annotations } });
  }

  meta(metadata: Partial<Manifest["metadata"]>) {
    return new AIJobBuilder({ ...this.metadata, ...metadata }, this.spec);
  }

  build(namespace?: string) {
    return {
      apiVersion: "elasticdeeplearning.ai/v1",
      kind: "AITrainingJob",
      metadata: { ...this.metadata, namespace },
      spec: { replicaSpecs: {}, ...this.spec },
    };
  }
}

export const aiJob = (name = "job") => new AIJobBuilder({ name });
export const replicas = (count: number) => new RoleBuilder({ replicas: count });

/** Creates the job, in a new namespace unless one is given, and gives the means to follow it. */
export async function submit(cluster: TestCluster, job: AIJobBuilder, into?: string) {
  const namespace = into ?? (await cluster.namespace());
  const client = cluster.kube.client(AITrainingJob);
  const created = await client.create(job.build(namespace));
  const ref = { namespace, name: created.metadata.name };
  const until = (check: (job: AITrainingJob) => unknown) => cluster.until(AITrainingJob, ref, check);
  const pods = () => cluster.pods(namespace, `TrainingJobName=${ref.name}`);
  return {
    namespace,
    ref,
    created,
    until,
    pods,
    pod: (member: string) => ({ namespace, name: `${ref.name}-${member}` }),
    patch: (patch: object) => client.patch(ref, patch),
    phase: (phase: string) => until(({ status }) => status?.phase === phase),
    /** Resolves once all its pods have started for the nth time. */
    running: (nth = 1) =>
      until(({ status }) => status?.phase === "Running" && status.lifecycle?.counts?.running === nth),
    /** The UIDs of its pods, by `<role>-<index>`. */
    uids: async () =>
      Object.fromEntries(
        (await pods()).map(({ metadata }) => [metadata.name.slice(ref.name.length + 1), metadata.uid]),
      ),
    events: () => cluster.eventTypes({ kind: "AITrainingJob", ...ref }),
  };
}
