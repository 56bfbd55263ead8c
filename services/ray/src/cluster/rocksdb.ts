import { type PodSpec, parseMilli, type RayCluster, type RayClusterSpec, refuseIf } from "@remuda/core/resources";
import type { Group } from "./groups.ts";
import { variables, withEnv, withFirstContainer, withMount, withVolume } from "./pod/edit.ts";
import { checkContainer, checkNames } from "./pod/reserved.ts";

const STORE = { name: "gcs-storage", mountPath: "/data/gcs" };
const ENV = { RAY_gcs_storage: "rocksdb", RAY_gcs_storage_path: STORE.mountPath };

export function usesRocksDb({ gcsFaultToleranceOptions }: RayClusterSpec): boolean {
  return gcsFaultToleranceOptions?.backend === "rocksdb";
}

export function storeClaimName({ metadata, spec }: RayCluster): string {
  return spec.gcsFaultToleranceOptions?.storage?.claimName || `${metadata.name}-gcs-pvc`;
}

export function checkRocksDb(
  { gcsFaultToleranceOptions: options = {} }: RayClusterSpec,
  head: Group,
  at: string,
): void {
  const field = `${at}.gcsFaultToleranceOptions`;
  for (const name of ["redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace"] as const)
    refuseIf(options[name], `${field}.${name}`, "cannot be set with backend rocksdb");
  const { claimName, size, storageClassName, accessModes } = options.storage ?? {};
  const describesClaim = size !== undefined || storageClassName !== undefined || accessModes?.length;
  refuseIf(
    claimName && describesClaim,
    `${field}.storage.claimName`,
    "cannot be set together with size, storageClassName or accessModes",
  );
  refuseIf((parseMilli(size ?? 1) ?? 0n) <= 0n, `${field}.storage.size`, `"${size}" is not a size such as 10Gi`);
  const by = "the rocksdb backend";
  checkContainer(head.ray, `${head.field}.template.spec.containers[0]`, { by, env: Object.keys(ENV), mount: STORE });
  checkNames(head.template.spec, `${head.field}.template.spec`, by, [STORE.name]);
}

/** Has the head keep its state on a volume. */
export function withRocksDb(pod: PodSpec, cluster: RayCluster, { worker }: Group): PodSpec {
  if (worker || !usesRocksDb(cluster.spec)) return pod;
  const mount = { ...STORE, subPath: cluster.spec.gcsFaultToleranceOptions?.storage?.subPath || undefined };
  const mounted = withFirstContainer(pod, (ray) => withEnv(withMount(ray, mount), variables(ENV)));
  return withVolume(mounted, { name: STORE.name, persistentVolumeClaim: { claimName: storeClaimName(cluster) } });
}
