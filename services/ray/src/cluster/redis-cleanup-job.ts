import { controllerReference, type Manifest, type PodTemplate, type RayCluster } from "@remuda/core/resources";
import { CLUSTER, NODE_TYPE, shortened } from "../names.ts";
import { fixedResources, python, variables, withEnv } from "./pod/edit.ts";

export const CLEANS_UP = "remuda.dev/cleans-up";

const SCRIPT = `import os, sys
from urllib.parse import urlsplit
from ray._private.gcs_utils import cleanup_redis_storage

address = os.environ["RAY_REDIS_ADDRESS"].split(",")[0].strip()
url = urlsplit(address if "://" in address else "redis://" + address)
user = os.environ.get("REDIS_USERNAME")
removed = cleanup_redis_storage(
    host=url.hostname,
    port=url.port or 6379,
    password=os.environ.get("REDIS_PASSWORD", url.password or ""),
    use_ssl=url.scheme == "rediss",
    storage_namespace=os.environ["RAY_external_storage_namespace"],
    **({"username": user} if user else {}),
)
sys.exit(0 if removed else 1)
`;

export function cleanupJobName({ metadata }: RayCluster): string {
  return shortened(`${metadata.name}-redis-cleanup`, 63);
}

/** The head's Ray container alone, with its Redis settings, removing the cluster's keys. */
export function cleanupJob(cluster: RayCluster, head: PodTemplate, login: boolean): Manifest {
  const { namespace, name, uid, finalizers } = cluster.metadata;
  const labels = { ...head.metadata?.labels, [CLUSTER]: name, [NODE_TYPE]: "redis-cleanup" };
  const containers = head.spec.containers.slice(0, 1).map((ray) => {
    const { livenessProbe: _, readinessProbe: __, startupProbe: ___, lifecycle: ____, ...rest } = ray;
    return withEnv(
      { ...rest, ...python(login, SCRIPT), resources: fixedResources("200m", "256Mi"), ports: [] },
      variables({ RAY_redis_db_connect_retries: "120", RAY_redis_db_connect_wait_milliseconds: "500" }),
    );
  });
  // While an owner is deleted in the foreground, Kubernetes deletes each dependent as it appears.
  const owned = !finalizers?.includes("foregroundDeletion");
  return {
    metadata: {
      namespace,
      name: cleanupJobName(cluster),
      labels,
      annotations: { [CLEANS_UP]: uid },
      ownerReferences: owned ? [controllerReference(cluster)] : undefined,
    },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: 300,
      ttlSecondsAfterFinished: owned ? undefined : 300,
      template: {
        metadata: { labels, annotations: head.metadata?.annotations },
        spec: { ...head.spec, containers, restartPolicy: "Never", schedulingGates: undefined },
      },
    },
  };
}
