import type {
  Container,
  Manifest,
  PodTemplate,
  RayCluster,
  RayClusterSpec,
  RayJob,
  RayJobStatus,
} from "@remuda/core/resources";
import { clientAuthEnv, TOKEN_VARIABLE, withAuth } from "../cluster/auth.ts";
import { dashboardPort, envOf, type Group, readHead } from "../cluster/groups.ts";
import { python, variables, withEnv, withFirstContainer } from "../cluster/pod/edit.ts";
import { APP_LABELS, CREATED_BY, originLabels, SUBMITTER } from "../names.ts";
import { asArgument } from "./submission.ts";
import { SUBMIT_PROGRAM } from "./submit-program.ts";
import { NO_SESSION } from "./tracking.ts";
import type { JobInput } from "./validate.ts";

/** On the submitter Job, whose name is the same in every attempt: the cluster that it is for. */
export const SUBMITS_TO = "remuda.dev/submits-to";

export interface SubmitterOptions extends JobInput {
  /** The status of the attempt that it submits. */
  status: RayJobStatus;
  loginShell: boolean;
  /** Whether a batch scheduler holds room for it. */
  joinsGang?: boolean | undefined;
}

/** The submitter's pod before its command and environment are added. */
export function submitterBase(head: Group, { submitterTemplate }: JobInput): PodTemplate {
  const { imagePullSecrets } = head.template.spec;
  return submitterTemplate ?? { spec: { containers: [defaultContainer(head)], imagePullSecrets } };
}

function defaultContainer({ ray }: Group): Container {
  return {
    name: SUBMITTER,
    image: ray.image,
    imagePullPolicy: ray.imagePullPolicy,
    resources: { requests: { cpu: "500m", memory: "200Mi" }, limits: { cpu: "1", memory: "1Gi" } },
  };
}

/** The command that runs `SUBMIT_PROGRAM`, which reads `order` and the job from its one argument. */
function submitting({ work, status, loginShell }: SubmitterOptions, order: object): Partial<Container> {
  return python(loginShell, SUBMIT_PROGRAM, asArgument({ ...order, job: { ...work, submission_id: status.jobId } }));
}

function withJobEnv(container: Container, { dashboardURL = "", jobId }: RayJobStatus): Container {
  const env = { PYTHONUNBUFFERED: "1", RAY_DASHBOARD_ADDRESS: dashboardURL, RAY_JOB_SUBMISSION_ID: jobId };
  return withEnv(container, variables(env));
}

/** The Job of K8sJobMode. */
export function submitterJob(
  job: RayJob,
  cluster: RayCluster,
  options: SubmitterOptions,
  prepare = (template: PodTemplate): PodTemplate => template,
): Manifest {
  const { status } = options;
  const head = readHead(cluster.spec);
  const { metadata, spec } = submitterBase(head, options);
  const order = {
    address: `http://${status.dashboardURL}`,
    session: status.raySession === NO_SESSION ? undefined : status.raySession,
  };
  const complete = (container: Container): Container => {
    const running = container.command?.length ? container : { ...container, ...submitting(options, order) };
    return withEnv(withJobEnv(running, status), clientAuthEnv(cluster, head));
  };
  const labels = { ...originLabels(job), [CREATED_BY]: APP_LABELS[CREATED_BY] };
  return {
    metadata: { name: job.metadata.name, labels, annotations: { [SUBMITS_TO]: cluster.metadata.name } },
    spec: {
      backoffLimit: job.spec.submitterConfig?.backoffLimit ?? 2,
      template: prepare({
        metadata: { ...metadata, labels: { ...metadata?.labels, ...labels } },
        spec: { restartPolicy: "Never", ...withAuth(withFirstContainer(spec, complete), cluster) },
      }),
    },
  };
}

/** The cluster of SidecarMode, whose head submits the job to itself. */
export function withSidecar(spec: RayClusterSpec, options: SubmitterOptions): RayClusterSpec {
  const head = readHead(spec);
  const order = { address: `http://127.0.0.1:${dashboardPort(head)}`, exitAsJob: true };
  const sidecar = withEnv(
    withJobEnv({ ...defaultContainer(head), ...submitting(options, order) }, options.status),
    ["RAY_AUTH_MODE", TOKEN_VARIABLE].flatMap((name) => envOf(head.ray, name) ?? []),
  );
  const { spec: own } = head.template;
  const pod = { ...own, restartPolicy: "Never", containers: [...own.containers, sidecar] };
  return { ...spec, headGroupSpec: { ...spec.headGroupSpec, template: { ...head.template, spec: pod } } };
}
