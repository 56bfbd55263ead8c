import { applied, type Child, createOnly } from "@remuda/core/apply";
import {
  type Container,
  container,
  type PodSpec,
  type RayCluster,
  type RayClusterSpec,
  Role,
  RoleBinding,
  readField,
  refuseIf,
  ServiceAccount,
  withoutNulls,
} from "@remuda/core/resources";
import { APP_LABELS, CLUSTER, shortened } from "../names.ts";
import type { RaySettings } from "../settings.ts";
import { refuseBefore } from "../version.ts";
import { envOf, type Group, type Groups } from "./groups.ts";
import { bash, fixedResources, fromField, variables, withEnv, withFirstContainer, withLogReader } from "./pod/edit.ts";
import { CLUSTER_IDENTITY } from "./pod/environment.ts";

export const AUTOSCALER = "autoscaler";
const V2_VARIABLE = "RAY_enable_autoscaler_v2";
const START_VARIABLE = "KUBERAY_GEN_AUTOSCALER_START_CMD";
const START = "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)";

export function checkAutoscaler(spec: RayClusterSpec, { head, workers }: Groups, at: string): void {
  const { enableInTreeAutoscaling: enabled, autoscalerOptions: options = {} } = spec;
  const variable = envOf(head.ray, V2_VARIABLE);
  const byVariable = /^(1|true)$/i.test(variable?.value ?? "");
  const v2 = options.version === "v2" || byVariable;
  const field = `${at}.autoscalerOptions`;
  refuseIf(enabled && options.version && variable, `${field}.version`, `cannot be set together with ${V2_VARIABLE}`);
  refuseIf(byVariable && !enabled, `${at}.enableInTreeAutoscaling`, `must be true where the head sets ${V2_VARIABLE}`);
  refuseIf((options.idleTimeoutSeconds ?? 0) < 0, `${field}.idleTimeoutSeconds`, "must be 0 or more");
  refuseIf(envOf(overridesOf(spec, at), START_VARIABLE), `${field}.env`, `cannot set ${START_VARIABLE}`);

  for (const { field, template, worker } of [head, ...workers]) {
    const restarts = enabled && options.version === "v2" && (template.spec.restartPolicy || "Never") !== "Never";
    refuseIf(restarts, `${field}.template.spec.restartPolicy`, "must be Never or unset under autoscaler v2");
    if (!worker) continue;
    const { suspend, idleTimeoutSeconds: idle, priority } = worker;
    refuseIf(enabled && suspend, `${field}.suspend`, "cannot be set under the autoscaler");
    refuseIf((idle ?? 0) < 0, `${field}.idleTimeoutSeconds`, "must be 0 or more");
    refuseIf(idle !== undefined && !v2, `${field}.idleTimeoutSeconds`, "needs autoscalerOptions.version v2");
    refuseIf(priority && !v2, `${field}.priority`, "needs autoscalerOptions.version v2");
    if (priority) refuseBefore(spec.rayVersion, 2, 56, `${field}.priority`);
  }
}

/** The options that are fields of the sidecar. */
export function overridesOf({ autoscalerOptions }: RayClusterSpec, at: string): Container {
  if (!autoscalerOptions) return { name: AUTOSCALER };
  const { version: _, idleTimeoutSeconds: __, upscalingMode: ___, ...fields } = autoscalerOptions;
  return readField(container, withoutNulls({ ...fields, name: AUTOSCALER }), `${at}.autoscalerOptions`);
}

export function withAutoscaler(pod: PodSpec, cluster: RayCluster, group: Group, settings: RaySettings): PodSpec {
  const { enableInTreeAutoscaling, autoscalerOptions: { version } = {} } = cluster.spec;
  if (!enableInTreeAutoscaling) return pod;
  // Version 2 assumes one Ray node per pod, and a restarted container would register as a second.
  let spec = version === "v2" ? { ...pod, restartPolicy: "Never" } : pod;
  if (group.worker) return spec;

  const choice = variables({ [V2_VARIABLE]: version && String(version === "v2") });
  spec = withFirstContainer(spec, (ray) => withEnv(ray, choice));
  return {
    ...withLogReader(spec, sidecar(cluster, group, settings)),
    serviceAccountName: namedAccount(group) ?? shortened(cluster.metadata.name),
  };
}

function sidecar({ spec }: RayCluster, { ray }: Group, settings: RaySettings): Container {
  const { env = [], command, args, ...overrides } = overridesOf(spec, "spec");
  return {
    image: ray.image,
    imagePullPolicy: "IfNotPresent",
    resources: fixedResources("500m", "512Mi"),
    ...overrides,
    command: command?.length ? command : bash(settings.ENABLE_LOGIN_SHELL),
    args: args?.length ? args : [START],
    env: [
      ...CLUSTER_IDENTITY,
      fromField("RAY_HEAD_POD_NAME", "metadata.name"),
      ...variables({ KUBERAY_CRD_VER: "v1", [START_VARIABLE]: START }),
      ...env,
    ],
  };
}

/** The ServiceAccount that the head's template names, which is the user's to create. */
export function namedAccount({ template }: Group): string | undefined {
  return template.spec.serviceAccountName || undefined;
}

export function autoscalerAccess({ metadata, spec }: RayCluster, head: Group): Child[] {
  if (!spec.enableInTreeAutoscaling) return [];
  const name = shortened(metadata.name);
  const meta = { name, labels: { [CLUSTER]: metadata.name, ...APP_LABELS } };
  const named = namedAccount(head);
  return [
    ...(named ? [] : [createOnly(ServiceAccount, meta, () => ({ metadata: meta }), { shared: true })]),
    applied(Role, {
      metadata: meta,
      rules: [
        { apiGroups: [""], resources: ["pods"], verbs: ["get", "list", "watch", "patch"] },
        { apiGroups: [""], resources: ["pods/resize"], verbs: ["patch"] },
        { apiGroups: ["ray.io"], resources: ["rayclusters"], resourceNames: [metadata.name], verbs: ["get", "patch"] },
      ],
    }),
    applied(RoleBinding, {
      metadata: meta,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", name: named ?? name, namespace: metadata.namespace }],
    }),
  ];
}
