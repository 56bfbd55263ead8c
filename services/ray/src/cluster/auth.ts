import { randomBytes } from "node:crypto";
import { type Child, createOnly } from "@remuda/core/apply";
import {
  type Container,
  type EnvVar,
  type PodSpec,
  type RayCluster,
  type RayClusterSpec,
  refuseIf,
  Secret,
} from "@remuda/core/resources";
import { CLUSTER, SUBMITTER, shortened } from "../names.ts";
import { refuseBefore } from "../version.ts";
import { AUTOSCALER } from "./autoscaler.ts";
import { envOf, type Group } from "./groups.ts";
import { variables, withEnv, withMount, withVolume } from "./pod/edit.ts";

export const TOKEN_VARIABLE = "RAY_AUTH_TOKEN";
const KEY = "auth_token";
const ACCOUNT_TOKEN = { name: "ray-token", mountPath: "/var/run/secrets/ray.io/serviceaccount", readOnly: true };

function usesTokens({ authOptions }: RayClusterSpec): boolean {
  return authOptions !== undefined && authOptions.mode !== "disabled";
}

export function checkAuth(spec: RayClusterSpec, at: string): void {
  const { enableK8sTokenAuth, secretName } = spec.authOptions ?? {};
  if (usesTokens(spec)) refuseBefore(spec.rayVersion, 2, 52, `${at}.authOptions`);
  if (!enableK8sTokenAuth) return;
  const field = `${at}.authOptions.enableK8sTokenAuth`;
  refuseIf(!usesTokens(spec), field, "needs mode: token");
  refuseIf(secretName, field, "cannot be set together with secretName");
  refuseBefore(spec.rayVersion, 2, 55, field);
}

function authEnv({ metadata, spec }: RayCluster): EnvVar[] {
  if (!usesTokens(spec)) return [];
  const mode = { RAY_AUTH_MODE: "token" };
  if (spec.authOptions?.enableK8sTokenAuth) return variables({ ...mode, RAY_ENABLE_K8S_TOKEN_AUTH: "true" });
  const name = spec.authOptions?.secretName || shortened(metadata.name);
  return [...variables(mode), { name: TOKEN_VARIABLE, valueFrom: { secretKeyRef: { name, key: KEY } } }];
}

/** What a client of the cluster needs, whether `authOptions` or the head's own environment switched tokens on. */
export function clientAuthEnv(cluster: RayCluster, head: Group): EnvVar[] {
  const own = ["RAY_AUTH_MODE", TOKEN_VARIABLE].flatMap((name) => envOf(head.ray, name) ?? []);
  return [...own, ...authEnv(cluster).filter(({ name }) => !own.some((each) => each.name === name))];
}

/** Gives the token to the first container, to Ray's own sidecars, and to the `others` named. */
export function withAuth(spec: PodSpec, cluster: RayCluster, others: readonly string[] = []): PodSpec {
  const env = authEnv(cluster);
  if (env.length === 0) return spec;
  const projected = cluster.spec.authOptions?.enableK8sTokenAuth;
  const callers = [spec.containers[0]?.name, AUTOSCALER, SUBMITTER, ...others];
  const equip = (container: Container): Container => {
    if (!callers.includes(container.name)) return container;
    return withEnv(projected ? withMount(container, ACCOUNT_TOKEN) : container, env);
  };
  const equipped = { ...spec, containers: spec.containers.map(equip), initContainers: spec.initContainers?.map(equip) };
  const volume = { name: ACCOUNT_TOKEN.name, projected: { sources: [{ serviceAccountToken: { path: "token" } }] } };
  return projected ? withVolume(equipped, volume) : equipped;
}

export function tokenSecret({ metadata, spec }: RayCluster): Child[] {
  if (!usesTokens(spec) || spec.authOptions?.secretName || spec.authOptions?.enableK8sTokenAuth) return [];
  const name = shortened(metadata.name);
  const build = () => ({
    metadata: { name, labels: { [CLUSTER]: metadata.name } },
    stringData: { [KEY]: randomBytes(32).toString("base64") },
  });
  return [createOnly(Secret, { name }, build, { shared: true })];
}
