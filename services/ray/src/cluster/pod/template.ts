import type { Container, PodSpec, PodTemplate, RayCluster } from "@remuda/core/resources";
import {
  APP_LABELS,
  CLUSTER,
  COLLECTOR,
  GROUP,
  headHost,
  IDENTIFIER,
  NODE_TYPE,
  ORIGIN_KIND,
  SERVE,
} from "../../names.ts";
import type { RaySettings } from "../../settings.ts";
import { withAuth } from "../auth.ts";
import { withAutoscaler } from "../autoscaler.ts";
import { withCollector } from "../collector.ts";
import { withDrain } from "../drain.ts";
import { faultToleranceOf } from "../fault-tolerance.ts";
import type { Group } from "../groups.ts";
import { withRocksDb } from "../rocksdb.ts";
import { withTls } from "../tls.ts";
import { bash, fixedResources, mountAt, withEnv, withFirstContainer, withMount, withVolume } from "./edit.ts";
import { type Gcs, headAddressEnv, rayEnv } from "./environment.ts";
import { probesFor } from "./probes.ts";
import { startCommand } from "./start-command.ts";

const OVERWRITE = "ray.io/overwrite-container-cmd";
const START_VARIABLE = "KUBERAY_GEN_RAY_START_CMD";
const RAISE_LIMIT = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}";
const WAIT_FOR_HEAD = "wait-gcs-ready";

/** What every pod of a group has in common. */
export function finalTemplate(cluster: RayCluster, group: Group, settings: RaySettings): PodTemplate {
  const { metadata, spec: written } = group.template;
  const defaults = settings.RAY_POD_DEFAULTS ?? {};
  const gcs = {
    host: headHost(cluster, settings.CLUSTER_DOMAIN),
    port: cluster.spec.headGroupSpec.rayStartParams?.port ?? "6379",
  };
  const initContainers = [
    ...(written.initContainers ?? []),
    ...(group.worker && settings.ENABLE_INIT_CONTAINER_INJECTION ? [waitForHead(group.ray, gcs, settings)] : []),
  ].map((container) => withEnv(container, headAddressEnv(cluster, gcs)));

  let spec: PodSpec = {
    ...written,
    initContainers: initContainers.length > 0 ? initContainers : undefined,
    containers: [
      rayContainer(cluster, group, gcs, settings),
      ...written.containers.slice(1),
      ...((group.worker ? defaults.workerSidecars : defaults.headSidecars) ?? []),
    ],
  };
  spec = withSharedMemory(spec, group);
  spec = withAutoscaler(spec, cluster, group, settings);
  spec = withCollector(spec, cluster, group, gcs.host);
  spec = withRocksDb(spec, cluster, group);
  spec = withDrain(spec, group, cluster.metadata.annotations, settings.ENABLE_LOGIN_SHELL);
  spec = withAuth(spec, cluster, [WAIT_FOR_HEAD, ...(cluster.spec.historyServerOptions ? [COLLECTOR] : [])]);
  spec = withTls(spec, cluster, group, settings, [WAIT_FOR_HEAD]);
  const labels = { ...defaults.labels, ...labelsOf(cluster, group) };
  const tolerance = faultToleranceOf(cluster, group);
  const annotations = { ...defaults.annotations, ...metadata?.annotations, ...tolerance.annotations };
  return { metadata: { finalizers: metadata?.finalizers, labels, annotations }, spec };
}

function labelsOf({ metadata }: RayCluster, { name, worker, template, spec }: Group): Record<string, string> {
  const type = worker ? "worker" : "head";
  return {
    "ray.io/is-ray-node": "yes",
    [IDENTIFIER]: `${metadata.name}-${type}`,
    ...APP_LABELS,
    ...template.metadata?.labels,
    ...spec.labels,
    [CLUSTER]: metadata.name,
    [NODE_TYPE]: type,
    [GROUP]: name,
    // A worker takes requests when it is ready. The head is ready before Serve runs, so its label starts as false.
    ...(metadata.labels?.[ORIGIN_KIND] === "RayService" && { [SERVE]: String(worker !== undefined) }),
  };
}

function rayContainer(cluster: RayCluster, group: Group, gcs: Gcs, settings: RaySettings): Container {
  const { metadata, spec } = cluster;
  const { ray, worker } = group;
  const tolerance = faultToleranceOf(cluster, group);
  const defaults = worker ? { address: `${gcs.host}:${gcs.port}` } : { "dashboard-host": "0.0.0.0" };
  const forced = { ...tolerance.flags, ...(!worker && spec.enableInTreeAutoscaling && { "no-monitor": "true" }) };
  const start = startCommand(group, defaults, forced);
  const own = [...(ray.command ?? []), ...(ray.args ?? [])].join(" ");
  const untouched =
    own.includes("ray start") ||
    [metadata, group.template.metadata].some((each) => each?.annotations?.[OVERWRITE]?.toLowerCase() === "true");
  const ports = ray.ports ?? [];
  const serves = metadata.labels?.[ORIGIN_KIND] === "RayService";

  const container: Container = {
    ...ray,
    ...(!untouched && {
      command: bash(settings.ENABLE_LOGIN_SHELL),
      // A YAML block ends in a newline, after which `&&` would be a syntax error.
      args: [`${own.trim() ? `${own.trimEnd()} && ` : ""}${RAISE_LIMIT}; ${start}`],
    }),
    ...(settings.ENABLE_PROBES_INJECTION && probesFor(group, spec.rayVersion, serves)),
    ports: ports.some(({ name }) => name === "metrics") ? ports : [...ports, { name: "metrics", containerPort: 8080 }],
    env: ray.env?.filter(({ name }) => name !== START_VARIABLE),
  };
  return withEnv(container, [
    ...(settings.RAY_POD_DEFAULTS?.env ?? []),
    ...tolerance.env,
    ...rayEnv(cluster, group, gcs),
    { name: START_VARIABLE, value: start },
  ]);
}

function waitForHead(ray: Container, { host, port }: Gcs, settings: RaySettings): Container {
  const { image, imagePullPolicy, env, envFrom, volumeMounts, securityContext } = ray;
  const script = `until said=$(ray health-check --address ${host}:${port} 2>&1); do
  echo "Waited $SECONDS s for the head."
  ((SECONDS < 120)) || echo "$said"
  sleep 5
done`;
  const likeRay = { image, imagePullPolicy, env, envFrom, volumeMounts, securityContext };
  const command = bash(settings.ENABLE_LOGIN_SHELL);
  return { name: WAIT_FOR_HEAD, ...likeRay, command, args: [script], resources: fixedResources("200m", "256Mi") };
}

/** Ray keeps its objects in /dev/shm, of which a container has 64 MB by default. */
function withSharedMemory(spec: PodSpec, { ray, spec: { rayStartParams } }: Group): PodSpec {
  if (mountAt(ray, "/dev/shm") || rayStartParams?.["plasma-directory"] !== undefined) return spec;
  const sizeLimit = ray.resources?.limits?.memory ?? ray.resources?.requests?.memory;
  const mounted = withFirstContainer(spec, (first) => withMount(first, { name: "shared-mem", mountPath: "/dev/shm" }));
  return withVolume(mounted, { name: "shared-mem", emptyDir: { medium: "Memory", sizeLimit } });
}
