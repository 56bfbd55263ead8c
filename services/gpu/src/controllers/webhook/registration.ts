import { bareKind, clusterScoped, GANG, GPU_GATE, type GpuQueue, type Kind } from "@remuda/core/resources";
import { countedResources, MIG_PREFIX, NVIDIA, VOLCANO } from "@remuda/core/workload";
import { PLACEHOLDER } from "../../autoscaling/provisioner.ts";
import { GUARDED_ANNOTATIONS } from "./guard.ts";
import { SUBMITTER_WEBHOOKS } from "./submitter.ts";

export const WebhookConfiguration: Kind = clusterScoped(
  bareKind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", "none"),
);

// The API server checks these CEL expressions itself, so that no other pod depends on the webhook being up.

/** Kubernetes wants a limit for every extended resource, so requests need no look. */
function asksFor(isWanted: string): string {
  const asks = `has(c.resources) && has(c.resources.limits) && c.resources.limits.exists(n, (${isWanted}) && string(c.resources.limits[n]) != '0')`;
  return `object.spec.containers.exists(c, ${asks}) || has(object.spec.initContainers) && object.spec.initContainers.exists(c, ${asks})`;
}

function hasGate(pod: string): string {
  return `has(${pod}.spec.schedulingGates) && ${pod}.spec.schedulingGates.exists(g, g.name == '${GPU_GATE}')`;
}

function entryOf(pod: string, map: "labels" | "annotations", key: string): string {
  return `${pod}.metadata.?${map}[?${key}].orValue('')`;
}

const WRITES_LEDGER =
  "authorizer.group('remuda.dev').resource('gpuclaims').subresource('status').namespace(request.namespace).check('update').allowed()";
/** As a device plugin may, which rewrites the annotations that name a pod's cards. */
const PATCHES_NODES = "authorizer.group('').resource('nodes').check('patch').allowed()";

const NEW_POD = [
  {
    name: "not-booked-by-its-workload",
    expression: `!(${hasGate("object")} && ${entryOf("object", "labels", `'${GANG}'`)} != '')`,
  },
  {
    name: "not-a-mirror-pod",
    expression: `${entryOf("object", "annotations", "'kubernetes.io/config.mirror'")} == ''`,
  },
  {
    name: "not-our-placeholder",
    expression: `!(${entryOf("object", "labels", `'${PLACEHOLDER}'`)} != '' && ${WRITES_LEDGER})`,
  },
];

function editsBooking(): string {
  const differs = (map: "labels" | "annotations", key: string): string =>
    `${entryOf("object", map, key)} != ${entryOf("oldObject", map, key)}`;
  const liftsGate = `${hasGate("oldObject")} && !(${hasGate("object")})`;
  const edits = [
    differs("labels", `'${GANG}'`),
    `${JSON.stringify(GUARDED_ANNOTATIONS)}.exists(k, ${differs("annotations", "k")})`,
  ];
  const isBooked = `${entryOf("oldObject", "labels", `'${GANG}'`)} != ''`;
  return `(${liftsGate} || ${isBooked} && (${edits.join(" || ")})) && !${WRITES_LEDGER} && !${PATCHES_NODES}`;
}

export type Address = { url: string } | { service: { namespace: string; name: string } };

/** Where the webhook applies. */
export interface Scope {
  /** The only namespaces that the service serves, if it is limited. */
  served: readonly string[];
  queues: readonly GpuQueue[];
  /** On a HAMi node, a GPU pod of any namespace could be handed another's card. */
  hasHamiNodes: boolean;
}

function namespacesAre(operator: "In" | "NotIn", values: readonly string[]): object {
  return { key: "kubernetes.io/metadata.name", operator, values };
}

/** The `webhooks` of the configuration. They fail closed: a GPU pod that slipped past could take another's card. */
export function webhooksFor(address: Address, caBundle: string, { served, queues, hasHamiNodes }: Scope): object[] {
  const webhook = (name: string, operation: string, namespaces: object[], matchConditions: object[]): object => {
    const matchExpressions = served.length > 0 ? [...namespaces, namespacesAre("In", served)] : namespaces;
    return {
      name,
      admissionReviewVersions: ["v1"],
      clientConfig: { ...address, caBundle },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: [operation], resources: ["pods"] }],
      namespaceSelector: matchExpressions.length > 0 ? { matchExpressions } : {},
      matchConditions,
      failurePolicy: "Fail",
      sideEffects: "None",
      timeoutSeconds: 10,
      // A later webhook may add the accelerators.
      reinvocationPolicy: "IfNeeded",
    };
  };
  const webhooks = [
    webhook("guard.gpu.remuda.dev", "UPDATE", [], [{ name: "edits-its-booking", expression: editsBooking() }]),
  ];

  const named = [...new Set(queues.flatMap(({ spec }) => spec.namespaces))].sort();
  const names = JSON.stringify([...Object.values(NVIDIA), ...Object.values(VOLCANO), ...countedResources()]);
  const expression = `${asksFor(`n in ${names} || n.startsWith('${MIG_PREFIX}')`)} || has(object.spec.resourceClaims)`;
  const conditions = [{ name: "wants-accelerators", expression }, ...NEW_POD];
  if (named.includes("*")) {
    const spared = named.includes("kube-system") ? [] : [namespacesAre("NotIn", ["kube-system"])];
    webhooks.push(webhook("gpu.remuda.dev", "CREATE", spared, conditions));
  } else {
    if (named.length > 0) webhooks.push(webhook("gpu.remuda.dev", "CREATE", [namespacesAre("In", named)], conditions));
    // For a pod that is applied together with its queue, before that is named here. It alone fails open.
    const others = [namespacesAre("NotIn", [...named, "kube-system"])];
    const early = webhook("new-queue.gpu.remuda.dev", "CREATE", others, conditions);
    webhooks.push({ ...early, failurePolicy: "Ignore", timeoutSeconds: 2 });
  }
  if (hasHamiNodes) {
    const asks = asksFor(`n in ${JSON.stringify(Object.values(NVIDIA))}`);
    webhooks.push(webhook("hami.gpu.remuda.dev", "CREATE", [], [{ name: "wants-gpus", expression: asks }, ...NEW_POD]));
  }
  return [...webhooks, ...SUBMITTER_WEBHOOKS.map((own) => ({ ...webhook(own.name, "", [], []), ...own }))];
}
