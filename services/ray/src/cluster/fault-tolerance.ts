import { type EnvVar, type RayCluster, type RayClusterSpec, refuseIf } from "@remuda/core/resources";
import { envOf, type Group } from "./groups.ts";
import { variables } from "./pod/edit.ts";
import { checkRocksDb, usesRocksDb } from "./rocksdb.ts";

const ENABLED = "ray.io/ft-enabled";
export const STORAGE_NAMESPACE = "ray.io/external-storage-namespace";

type Annotations = Readonly<Record<string, string>> | undefined;

function isFaultTolerant(spec: RayClusterSpec, annotations: Annotations): boolean {
  return spec.gcsFaultToleranceOptions !== undefined || annotations?.[ENABLED]?.toLowerCase() === "true";
}

export function usesRedis({ metadata, spec }: RayCluster): boolean {
  return isFaultTolerant(spec, metadata.annotations) && !usesRocksDb(spec);
}

export function checkFaultTolerance(spec: RayClusterSpec, head: Group, annotations: Annotations, at: string): void {
  const options = `${at}.gcsFaultToleranceOptions`;
  const env = `${head.field}.template.spec.containers[0].env`;
  const parameters = `${head.field}.rayStartParams`;
  const { rayStartParams = {} } = head.spec;
  const sets = (name: string): boolean => envOf(head.ray, name) !== undefined;

  refuseIf("redis-username" in rayStartParams, `${parameters}.redis-username`, `belongs in ${options}.redisUsername`);
  refuseIf(sets("REDIS_USERNAME"), env, `REDIS_USERNAME belongs in ${options}.redisUsername`);
  const strayAddress = sets("RAY_REDIS_ADDRESS") && !isFaultTolerant(spec, annotations);
  refuseIf(strayAddress, env, `RAY_REDIS_ADDRESS belongs in ${options}.redisAddress`);
  if (!spec.gcsFaultToleranceOptions) return;

  const clash = `cannot be set together with ${options}`;
  const { redisAddress, storage } = spec.gcsFaultToleranceOptions;
  if (usesRocksDb(spec)) checkRocksDb(spec, head, at);
  refuseIf(!usesRocksDb(spec) && storage, `${options}.storage`, "needs backend rocksdb");
  refuseIf(!usesRocksDb(spec) && !redisAddress, `${options}.redisAddress`, "is required");
  for (const name of [ENABLED, STORAGE_NAMESPACE])
    refuseIf(annotations?.[name], `metadata.annotations[${name}]`, clash);
  for (const name of ["RAY_REDIS_ADDRESS", "REDIS_PASSWORD"]) refuseIf(sets(name), env, `${name} ${clash}`);
  refuseIf("redis-password" in rayStartParams, `${parameters}.redis-password`, clash);
}

export interface Additions {
  env: EnvVar[];
  flags: Record<string, string>;
  annotations: Record<string, string>;
}

/** What a group's pods need so that the cluster outlives its head. */
export function faultToleranceOf({ metadata, spec }: RayCluster, group: Group): Additions {
  const enabled = isFaultTolerant(spec, metadata.annotations);
  if (group.worker) {
    const env = variables({ RAY_gcs_rpc_server_reconnect_timeout_s: enabled ? "600" : undefined });
    return { env, flags: {}, annotations: {} };
  }
  if (!enabled || usesRocksDb(spec)) return { env: [], flags: {}, annotations: { [ENABLED]: String(enabled) } };

  const { redisAddress, redisUsername, redisPassword, externalStorageNamespace } = spec.gcsFaultToleranceOptions ?? {};
  const prefix = externalStorageNamespace || metadata.annotations?.[STORAGE_NAMESPACE] || metadata.uid;
  return {
    annotations: { [ENABLED]: "true", [STORAGE_NAMESPACE]: prefix },
    env: [
      ...variables({
        RAY_external_storage_namespace: prefix,
        RAY_REDIS_ADDRESS: redisAddress,
        REDIS_PASSWORD: group.spec.rayStartParams?.["redis-password"],
      }),
      ...(redisUsername ? [{ name: "REDIS_USERNAME", ...redisUsername }] : []),
      ...(redisPassword ? [{ name: "REDIS_PASSWORD", ...redisPassword }] : []),
    ],
    flags: {
      ...(redisUsername && { "redis-username": "$REDIS_USERNAME" }),
      ...(redisPassword && { "redis-password": "$REDIS_PASSWORD" }),
    },
  };
}
