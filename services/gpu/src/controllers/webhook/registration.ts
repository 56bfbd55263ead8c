import { bareKind, clusterScoped, GPU_GATE, type Kind } from "@remuda/core/resources";
import { NVIDIA } from "@remuda/core/workload";

export const WebhookConfiguration: Kind = clusterScoped(
  bareKind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", "none"),
);

const NAMES = JSON.stringify(Object.values(NVIDIA));
/** Kubernetes wants a limit for every extended resource, so requests need no look. */
const ASKS = `has(c.resources) && has(c.resources.limits) && ${NAMES}.exists(n, n in c.resources.limits && string(c.resources.limits[n]) != '0')`;

/** Checked by the API server, so that no other pod depends on the webhook being up. */
const matchConditions = [
  {
    name: "wants-gpus",
    expression: `object.spec.containers.exists(c, ${ASKS}) || has(object.spec.initContainers) && object.spec.initContainers.exists(c, ${ASKS})`,
  },
  {
    name: "not-booked-by-its-workload",
    expression: `!has(object.spec.schedulingGates) || !object.spec.schedulingGates.exists(g, g.name == '${GPU_GATE}')`,
  },
  {
    name: "not-a-mirror-pod",
    expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)",
  },
];

export type Address = { url: string } | { service: { namespace: string; name: string } };

/** The `webhooks` of the configuration. It fails closed: a GPU pod that slipped past could take another's card. */
export function webhooksFor(address: Address, caBundle: string, namespaces: readonly string[]): object[] {
  const served = { key: "kubernetes.io/metadata.name", operator: "In", values: namespaces };
  return [
    {
      name: "gpu.remuda.dev",
      admissionReviewVersions: ["v1"],
      clientConfig: { ...address, caBundle },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
      namespaceSelector: namespaces.length > 0 ? { matchExpressions: [served] } : {},
      matchConditions,
      failurePolicy: "Fail",
      sideEffects: "None",
      timeoutSeconds: 10,
    },
  ];
}
