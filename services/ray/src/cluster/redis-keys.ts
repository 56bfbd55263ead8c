import { InvalidSpec, orInvalid, type RayCluster } from "@remuda/core/resources";
import { faultToleranceOf, usesRedis } from "./fault-tolerance.ts";
import { envOf, readHead } from "./groups.ts";
import { withEnv } from "./pod/edit.ts";

/** Where a cluster keeps its state in Redis. */
export interface RedisKeys {
  /** The storage namespace, or the source of the variable that holds it. */
  prefix: string;
  /** `host:port`, the same from every Kubernetes namespace. Absent if it comes from a Secret or ConfigMap. */
  server: string | undefined;
}

export function redisKeysOf(cluster: RayCluster): RedisKeys | undefined {
  const { metadata, spec } = cluster;
  const head = usesRedis(cluster) ? orInvalid(() => readHead(spec)) : undefined;
  if (!head || head instanceof InvalidSpec) return undefined;
  const ray = withEnv(head.ray, faultToleranceOf(cluster, head).env);
  const prefix = envOf(ray, "RAY_external_storage_namespace");
  const address = envOf(ray, "RAY_REDIS_ADDRESS")?.value;
  return {
    prefix: prefix?.value ?? JSON.stringify([metadata.namespace, prefix?.valueFrom]),
    server: address && serverOf(address, metadata.namespace),
  };
}

/** Keys that are left behind do less harm than keys that are wiped, so a server that is not known may be any. */
export function mayBeSame(a: RedisKeys, b: RedisKeys): boolean {
  return a.prefix === b.prefix && (!a.server || !b.server || a.server === b.server);
}

function serverOf(addresses: string, namespace = ""): string | undefined {
  const [, host, port = "6379"] = /^\s*(?:\w+:\/\/)?(?:[^,]*@)?([-.\w]+)(?::(\d+))?\s*(?:[,/]|$)/.exec(addresses) ?? [];
  const name = host?.toLowerCase().replace(/\.svc(\..*)?$/, "");
  return name && `${name.includes(".") ? name : `${name}.${namespace}`}:${port}`;
}
