import { type Manifest, type OpenObject, type RayCluster, type RayClusterSpec, refuseIf } from "@remuda/core/resources";
import {
  APP_LABELS,
  APP_NAME,
  CLUSTER,
  GROUP,
  HEAD_GROUP,
  NODE_TYPE,
  ORIGIN_KIND,
  ORIGIN_NAME,
  SUBMISSION_MODE,
} from "../names.ts";
import { dashboardPort, type Group, type Groups, servePort } from "./groups.ts";

type Options = NonNullable<RayClusterSpec["networkPolicy"]>;
type Rules = Options["head"];

export function checkNetworkPolicy({ networkPolicy: options }: RayClusterSpec, { workers }: Groups, at: string): void {
  if (!options) return;
  const { mode, head, worker, workerGroups = [] } = options;
  const check = (rules: Rules, field: string): void => {
    const open = `cannot be set with mode ${mode}, which leaves that direction open`;
    refuseIf(mode === "DenyAllEgress" && rules?.ingressRules?.length, `${field}.ingressRules`, open);
    refuseIf(mode === "DenyAllIngress" && rules?.egressRules?.length, `${field}.egressRules`, open);
  };
  check(head, `${at}.networkPolicy.head`);
  check(worker, `${at}.networkPolicy.worker`);
  for (const [index, rules] of workerGroups.entries()) {
    const field = `${at}.networkPolicy.workerGroups[${index}]`;
    check(rules, field);
    const isKnown = workers.some(({ name }) => name === rules.groupName);
    refuseIf(!isKnown, `${field}.groupName`, `there is no worker group "${rules.groupName}"`);
  }
  for (const { name, field } of workers) {
    const problem = `"${name}" becomes part of a NetworkPolicy's name, so it can hold only lower-case letters, digits and dashes`;
    refuseIf(!/^[-a-z0-9]+$/.test(name), `${field}.groupName`, problem);
  }
}

export function policyName({ metadata }: RayCluster, group: string): string {
  return group === HEAD_GROUP ? `${metadata.name}-head` : `${metadata.name}-workers-${group}`;
}

/** One for each group. `ownNamespace` is where this service runs, if it calls heads directly. */
export function networkPolicies(
  cluster: RayCluster,
  { head, workers }: Groups,
  ownNamespace: string | undefined,
): Manifest[] {
  const options = cluster.spec.networkPolicy;
  if (!options) return [];
  const ownRules = ({ name }: Group): Rules =>
    options.workerGroups?.find(({ groupName }) => groupName === name) ?? options.worker;
  const ingressRules = [...dashboardClients(cluster, head, ownNamespace), ...(options.head?.ingressRules ?? [])];
  return [
    policyOf(cluster, head, options.mode, { ...options.head, ingressRules }),
    ...workers.map((group) => policyOf(cluster, group, options.mode, ownRules(group))),
  ];
}

function policyOf(cluster: RayCluster, { name, worker }: Group, mode: Options["mode"], rules: Rules): Manifest {
  const ofCluster = { [CLUSTER]: cluster.metadata.name };
  const peers = [{ podSelector: { matchLabels: ofCluster } }];
  const ingress = mode === "DenyAllEgress" ? undefined : [{ from: peers }, ...(rules?.ingressRules ?? [])];
  const egress = mode === "DenyAllIngress" ? undefined : [{ to: peers }, ...(rules?.egressRules ?? [])];
  const ofGroup = worker ? { [NODE_TYPE]: "worker", [GROUP]: name } : { [NODE_TYPE]: "head" };
  return {
    metadata: { name: policyName(cluster, name), labels: { ...ofCluster, [GROUP]: name, ...APP_LABELS } },
    spec: {
      podSelector: { matchLabels: { ...ofCluster, ...ofGroup } },
      policyTypes: [...(ingress ? ["Ingress"] : []), ...(egress ? ["Egress"] : [])],
      ingress,
      egress,
    },
  };
}

/** A RayJob or RayService works only if its submitter and this service can reach the head. */
function dashboardClients(
  { metadata: { labels = {} } }: RayCluster,
  head: Group,
  ownNamespace: string | undefined,
): OpenObject[] {
  const allow = (peer: object, ...ports: number[]): OpenObject => ({
    from: [peer],
    ports: ports.map((port) => ({ protocol: "TCP", port })),
  });
  const submitter = { podSelector: { matchLabels: { [ORIGIN_KIND]: "RayJob", [ORIGIN_NAME]: labels[ORIGIN_NAME] } } };
  const service = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ownNamespace } },
    podSelector: {
      matchLabels: { [APP_NAME]: "remuda" },
      // The chart's pod for all the services together is `serve`.
      matchExpressions: [{ key: "app.kubernetes.io/component", operator: "In", values: ["ray", "serve"] }],
    },
  };
  const servePorts = labels[ORIGIN_KIND] === "RayService" ? [servePort(head)] : [];
  return [
    ...(labels[SUBMISSION_MODE] === "K8sJobMode" && labels[ORIGIN_NAME] ? [allow(submitter, dashboardPort(head))] : []),
    ...(ownNamespace ? [allow(service, dashboardPort(head), ...servePorts)] : []),
  ];
}
