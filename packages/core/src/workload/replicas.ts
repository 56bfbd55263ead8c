// Which pods are a workload's, and which rank each is. These are the labels of JobSet, KubeRay and the AITrainingJob operator.
import {
  ATTEMPT_NUMBER,
  groupBy,
  isKind,
  type KubeObject,
  oncePerObject,
  type Pod,
  RayJob,
  RayService,
} from "../resources/index.ts";

/** The container of one pod in which the user's program runs. */
export interface Replica {
  pod: Pod;
  container: string;
  /** Short, and distinct within its workload: `node-2`, `driver`, `head`. */
  name: string;
  rank: number | undefined;
  /** How many attempts of the workload had ended when this pod was made. */
  restarts: number;
}

interface PodRules {
  /** Matches at least the pods of the workload with this name, or of every workload of the kind. */
  selector(name: string | undefined): string;
  replica(workload: KubeObject, pod: Pod): Replica | undefined;
}

const JOBSET = "jobset.sigs.k8s.io";
const SUBMITTER = "ray-job-submitter";

const containerOf = ({ spec: { containers } }: Pod, wanted: (name: string) => boolean): string =>
  (containers.find(({ name }) => wanted(name)) ?? containers[0])?.name ?? "";

/** A pod that another operator made has only that operator's count of restarts. */
function attemptsBefore({ metadata }: Pod, restarts: string | undefined): number {
  return Number(metadata.annotations?.[ATTEMPT_NUMBER]) - 1 || Number(restarts ?? 0);
}

const plainJob: PodRules = {
  selector: (name) => `batch.kubernetes.io/job-name${name ? `=${name}` : ""}`,
  replica({ metadata }, pod) {
    if (pod.metadata.labels?.["batch.kubernetes.io/job-name"] !== metadata.name) return undefined;
    const index = pod.metadata.annotations?.["batch.kubernetes.io/job-completion-index"];
    const rank = index === undefined ? undefined : Number(index);
    const container = containerOf(pod, () => true);
    return { pod, container, name: `pod-${index ?? pod.metadata.name.slice(-5)}`, rank, restarts: 0 };
  },
};

const jobSet: PodRules = {
  selector: (name) => `${JOBSET}/jobset-name${name ? `=${name}` : ""}`,
  replica({ metadata }, pod) {
    const own = (key: string): string | undefined => pod.metadata.labels?.[`${JOBSET}/${key}`];
    if (own("jobset-name") !== metadata.name) return undefined;
    const index = Number(pod.metadata.annotations?.["batch.kubernetes.io/job-completion-index"] ?? 0);
    const group = own("replicatedjob-name") ?? "";
    const job = Number(own("replicatedjob-replicas")) > 1 ? `-${own("job-index")}` : "";
    const rank = group.endsWith("-initializer") ? undefined : index;
    const container = containerOf(pod, (name) => name === "node");
    return {
      pod,
      container,
      name: `${group}${job}-${index}`,
      rank,
      restarts: attemptsBefore(pod, own("restart-attempt")),
    };
  },
};

const elastic: PodRules = {
  selector: (name) => `TrainingJobName${name ? `=${name}` : ""}`,
  replica({ metadata }, pod) {
    const { TrainingJobName, TrainingJobReplicaName, TrainingJobReplicaIndex, RestartCount } =
      pod.metadata.labels ?? {};
    if (TrainingJobName !== metadata.name) return undefined;
    const [name, rank] = [`${TrainingJobReplicaName}-${TrainingJobReplicaIndex}`, Number(TrainingJobReplicaIndex)];
    const container = containerOf(pod, (each) => each.startsWith("aitj-"));
    return { pod, container, name, rank, restarts: attemptsBefore(pod, RestartCount) };
  },
};

const jobStatusOf = oncePerObject((workload: KubeObject): RayJob["status"] =>
  isKind(RayJob, workload) ? RayJob.schema.safeParse(workload).data?.status : undefined,
);

function clustersOf(workload: KubeObject): (string | undefined)[] {
  if (isKind(RayJob, workload)) return [jobStatusOf(workload)?.rayClusterName];
  if (!isKind(RayService, workload)) return [workload.metadata.name];
  const { activeServiceStatus, pendingServiceStatus } = RayService.schema.safeParse(workload).data?.status ?? {};
  return [activeServiceStatus?.rayClusterName, pendingServiceStatus?.rayClusterName];
}

const ray: PodRules = {
  selector: () => "app.kubernetes.io/created-by=kuberay-operator",
  replica(workload, pod) {
    const own = (key: string): string | undefined => pod.metadata.labels?.[`ray.io/${key}`];
    const cluster = own("cluster");
    const { failed = 0, jobDeploymentStatus, lifecycle } = jobStatusOf(workload) ?? {};
    // While an attempt's cluster is removed, the status already has the next attempt's number.
    const isLeaving = jobDeploymentStatus === "Retrying" || jobDeploymentStatus === "Suspending";
    const ended = lifecycle?.attempt
      ? lifecycle.attempt - 1 - Number(isLeaving)
      : failed - Number(jobDeploymentStatus === "Failed");
    const restarts = Math.max(ended, 0);
    const container = containerOf(pod, () => true);
    if (!cluster) {
      const submits =
        own("originated-from-crd") === workload.kind && own("originated-from-cr-name") === workload.metadata.name;
      return submits ? { pod, container, name: DRIVER, rank: undefined, restarts } : undefined;
    }
    if (!clustersOf(workload).includes(cluster)) return undefined;
    if (own("node-type") === "head") return { pod, container, name: "head", rank: 0, restarts };
    return { pod, container, name: `${own("group")}-${pod.metadata.name.slice(-5)}`, rank: undefined, restarts };
  },
};

/** The submitter of a RayJob, which prints what the job's driver does. */
export const DRIVER = "driver";

const RULES: Record<string, PodRules> = {
  Job: plainJob,
  TrainJob: jobSet,
  JobSet: jobSet,
  AITrainingJob: elastic,
  RayCluster: ray,
  RayJob: ray,
  RayService: ray,
};

/** Matches at least the pods of the workload with this name, or without one, those of every workload of the kind. */
export function podSelectorOf(kind: string, name: string | undefined): string | undefined {
  return RULES[kind]?.selector(name);
}

const NAMING_LABELS = [
  `${JOBSET}/jobset-name`,
  "TrainingJobName",
  "ray.io/cluster",
  "ray.io/originated-from-cr-name",
  "batch.kubernetes.io/job-name",
];

/** By the workload or Ray cluster that their labels name, so that each job of a sweep looks only at its own. */
const byName = oncePerObject((pods: readonly Pod[]) =>
  groupBy(pods, ({ metadata: { labels } }) => NAMING_LABELS.map((key) => labels?.[key]).find(Boolean)),
);

function replicaOf(workload: KubeObject, pod: Pod): Replica | undefined {
  const replica = RULES[workload.kind]?.replica(workload, pod);
  // A deleted namesake's pods take a while to stop. A cluster that a RayJob selects may well be older than the job.
  const mayBeOlder = isKind(RayJob, workload) && replica?.name !== DRIVER;
  return mayBeOlder || pod.metadata.creationTimestamp >= workload.metadata.creationTimestamp ? replica : undefined;
}

const NATURAL = new Intl.Collator("en", { numeric: true });

/** In order of rank. */
export function replicasOf(workload: KubeObject, pods: readonly Pod[]): Replica[] {
  const names = new Set([workload.metadata.name, ...clustersOf(workload)]);
  const replicas = [...names]
    .flatMap((name) => byName(pods).get(name) ?? [])
    .flatMap((pod) => replicaOf(workload, pod) ?? []);
  const sidecars = replicas
    .filter(
      ({ pod }) => isKind(RayJob, workload) && pod.spec.containers.some(({ name }, i) => i > 0 && name === SUBMITTER),
    )
    .map((head) => ({ ...head, container: SUBMITTER, name: DRIVER, rank: undefined }));
  const rankOf = ({ rank }: Replica): number => rank ?? Number.MAX_SAFE_INTEGER;
  return [...replicas, ...sidecars].sort((a, b) => rankOf(a) - rankOf(b) || NATURAL.compare(a.name, b.name));
}

/** `wanted` is a rank, or a replica's name. */
export function isRank({ rank, name }: Replica, wanted: string): boolean {
  return String(rank) === wanted || name === wanted;
}
