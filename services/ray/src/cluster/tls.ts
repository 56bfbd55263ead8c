import type { Container, PodSpec, RayCluster, RayClusterSpec } from "@remuda/core/resources";
import { headServiceName, ORIGIN_NAME } from "../names.ts";
import type { RaySettings } from "../settings.ts";
import { AUTOSCALER, overridesOf } from "./autoscaler.ts";
import type { Group, Groups } from "./groups.ts";
import { bash, fixedResources, fromField, variables, withEnv, withMount, withVolume } from "./pod/edit.ts";
import { checkContainer, checkNames } from "./pod/reserved.ts";

const ISSUER = "issue-tls-certificate";
const CERTIFICATE = { name: "ray-tls", mountPath: "/etc/ray/tls", readOnly: true };
const AUTHORITY = { name: "ray-tls-ca", mountPath: "/etc/ray/ca", readOnly: true };
const ENV = {
  RAY_USE_TLS: "1",
  RAY_TLS_SERVER_CERT: `${CERTIFICATE.mountPath}/tls.crt`,
  RAY_TLS_SERVER_KEY: `${CERTIFICATE.mountPath}/tls.key`,
  RAY_TLS_CA_CERT: `${CERTIFICATE.mountPath}/ca.crt`,
};

/**
 * Ray's processes call each other by pod address, which is known only once the pod runs. So each pod signs its own
 * certificate, in the one container that sees the authority's key. Ray never reloads it, so it outlasts any pod.
 */
const ISSUE = `set -o pipefail
cd "$CERTIFICATE_FOLDER"
openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout tls.key -subj /CN=ray \\
  -config <(printf '[req]\\ndistinguished_name=name\\n[name]\\n') |
openssl x509 -req -sha256 -days 3650 -set_serial "0x\`openssl rand -hex 16\`" -out tls.crt \\
  -CA "$AUTHORITY_FOLDER/tls.crt" -CAkey "$AUTHORITY_FOLDER/tls.key" \\
  -extfile <(echo "extendedKeyUsage=serverAuth,clientAuth"; echo "subjectAltName=$NAMES,IP:\${POD_IPS//,/,IP:}")
cat "$AUTHORITY_FOLDER/tls.crt" > ca.crt
chmod 644 tls.key tls.crt ca.crt`;

/** KubeRay's name, so that a cluster taken over from it keeps its authority. */
export function authoritySecretName({ metadata: { name, uid } }: RayCluster): string {
  return `${name}-ca-secret-${uid.slice(0, 8)}`;
}

export function checkTls(spec: RayClusterSpec, { head, workers }: Groups, at: string): void {
  if (!spec.tlsOptions?.enabled) return;
  const reserved = { by: `${at}.tlsOptions`, env: Object.keys(ENV), mount: CERTIFICATE };
  checkContainer(overridesOf(spec, at), `${at}.autoscalerOptions`, reserved);
  for (const { field, template, ray } of [head, ...workers]) {
    checkContainer(ray, `${field}.template.spec.containers[0]`, reserved);
    checkNames(template.spec, `${field}.template.spec`, reserved.by, [ISSUER, CERTIFICATE.name, AUTHORITY.name]);
  }
}

/** Gives a certificate to the first container, to the autoscaler, and to the `others` named. */
export function withTls(
  pod: PodSpec,
  cluster: RayCluster,
  group: Group,
  settings: RaySettings,
  others: readonly string[],
): PodSpec {
  if (!cluster.spec.tlsOptions?.enabled) return pod;
  const callers = [group.ray.name, AUTOSCALER, ...others];
  const equip = (container: Container): Container =>
    callers.includes(container.name) ? withEnv(withMount(container, CERTIFICATE), variables(ENV)) : container;
  const initContainers = [issuer(cluster, group, settings), ...(pod.initContainers ?? []).map(equip)];
  const spec = { ...pod, initContainers, containers: pod.containers.map(equip) };
  const secret = { secretName: authoritySecretName(cluster) };
  return withVolume(withVolume(spec, { name: CERTIFICATE.name, emptyDir: { medium: "Memory" } }), {
    name: AUTHORITY.name,
    secret,
  });
}

function issuer(cluster: RayCluster, { ray, worker }: Group, settings: RaySettings): Container {
  const hosts = ["localhost", ...(worker ? [] : headNames(cluster, settings.CLUSTER_DOMAIN))];
  const NAMES = [...hosts.map((host) => `DNS:${host}`), "IP:127.0.0.1", "IP:::1"].join();
  const { image, imagePullPolicy, securityContext } = ray;
  return {
    name: ISSUER,
    image,
    imagePullPolicy,
    securityContext,
    command: bash(settings.ENABLE_LOGIN_SHELL, "ce"),
    args: [ISSUE],
    env: [
      fromField("POD_IPS", "status.podIPs"),
      ...variables({ NAMES, CERTIFICATE_FOLDER: CERTIFICATE.mountPath, AUTHORITY_FOLDER: AUTHORITY.mountPath }),
    ],
    volumeMounts: [{ ...CERTIFICATE, readOnly: false }, AUTHORITY],
    resources: fixedResources("50m", "64Mi"),
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}

/** Every name of the head Service, and of the one that its RayJob or RayService has. */
function headNames(cluster: RayCluster, domain: string): string[] {
  const { namespace, labels } = cluster.metadata;
  const owner = labels?.[ORIGIN_NAME];
  const suffixes = ["", `.${namespace}`, `.${namespace}.svc`, `.${namespace}.svc.${domain}`];
  return [headServiceName(cluster), ...(owner ? [`${owner}-head-svc`] : [])].flatMap((service) =>
    suffixes.map((suffix) => service + suffix),
  );
}
