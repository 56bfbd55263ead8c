import { applied, type Child } from "@remuda/core/apply";
import { ConfigMap, type Ref, type TrainJob } from "@remuda/core/resources";
import { envOf } from "../frameworks/framework.ts";
import type { Group } from "../template/outline.ts";
import { containerPatch, type Patch } from "../template/patch.ts";

/** Where pods report their progress. */
export interface ProgressEndpoint {
  /** With no path. */
  url: string;
  /** The certificates that the pods must trust, as PEM. */
  authority: string;
}

const FOLDER = "/var/run/secrets/kubeflow/trainer";
const VOLUME = "kubeflow-trainer-token";
const TOKEN_SECONDS = 3600;

/** A token with this audience is good for one job's progress and for nothing else, the API server included. */
export function audienceOf({ namespace, name }: Ref): string {
  return `trainer.kubeflow.org/v1alpha1/namespaces/${namespace}/trainjobs/${name}/status`;
}

/** Gives each container of these groups the variables and files that the Kubeflow SDK and Transformers look for. */
export function progressAccess(
  job: TrainJob,
  groups: readonly Group[],
  endpoint: ProgressEndpoint | undefined,
): { patches: Patch[]; files: Child[] } {
  if (!endpoint || groups.length === 0) return { patches: [], files: [] };
  const audience = audienceOf(job.metadata);
  const name = `${job.metadata.name}-tls-config`;
  const sources = [
    { serviceAccountToken: { audience, expirationSeconds: TOKEN_SECONDS, path: "token" } },
    { configMap: { name, items: [{ key: "ca.crt", path: "ca.crt" }] } },
  ];
  const env = envOf({
    KUBEFLOW_TRAINER_SERVER_URL: `${endpoint.url}/apis/${audience}`,
    KUBEFLOW_TRAINER_SERVER_CA_CERT: `${FOLDER}/ca.crt`,
    KUBEFLOW_TRAINER_SERVER_TOKEN: `${FOLDER}/token`,
  });
  const volumeMounts = [{ name: VOLUME, mountPath: FOLDER, readOnly: true }];
  const patches = groups.flatMap((group) => [
    { group: group.name, pod: { spec: { volumes: [{ name: VOLUME, projected: { sources } }] } } },
    ...group.pod.spec.containers.map((container) => containerPatch(group, { name: container.name, env, volumeMounts })),
  ]);
  return { patches, files: [applied(ConfigMap, { metadata: { name }, data: { "ca.crt": endpoint.authority } })] };
}
