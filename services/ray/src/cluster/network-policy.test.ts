import { expect, test } from "vitest";
import { ORIGIN_KIND, ORIGIN_NAME, SUBMISSION_MODE } from "../names.ts";
import { rayCluster } from "../ray.fixture.ts";
import { readGroups } from "./groups.ts";
import { networkPolicies } from "./network-policy.ts";

const OWN = [{ podSelector: { matchLabels: { "ray.io/cluster": "cluster" } } }];

function specsOf(builder: ReturnType<typeof rayCluster>, ownNamespace?: string) {
  const cluster = builder.stored();
  const all = networkPolicies(cluster, readGroups(cluster.spec, "spec"), ownNamespace);
  return Object.fromEntries(all.map(({ metadata, spec }) => [metadata.name, spec]));
}

test("a group's own rules replace those for all workers, and the other direction stays open", () => {
  const [dns, store] = [{ ports: [{ port: 53 }] }, { ports: [{ port: 443 }] }];
  const networkPolicy = {
    mode: "DenyAllEgress",
    worker: { egressRules: [dns] },
    workerGroups: [{ groupName: "b", egressRules: [store] }],
  };
  expect(specsOf(rayCluster().workers("a", 1).workers("b", 1).with({ networkPolicy }), "system")).toMatchObject({
    "cluster-head": { policyTypes: ["Egress"], ingress: undefined, egress: [{ to: OWN }] },
    "cluster-workers-a": { podSelector: { matchLabels: { "ray.io/group": "a" } }, egress: [{ to: OWN }, dns] },
    "cluster-workers-b": { egress: [{ to: OWN }, store] },
  });
});

test("a job's submitter and this service reach the dashboard, and nothing else of the head", () => {
  const origin = { [ORIGIN_KIND]: "RayJob", [ORIGIN_NAME]: "job" };
  const builder = rayCluster()
    .labelled({ ...origin, [SUBMISSION_MODE]: "K8sJobMode" })
    .with({ networkPolicy: {} });
  const ports = [{ protocol: "TCP", port: 8265 }];
  const service = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "system" } },
    podSelector: {
      matchLabels: { "app.kubernetes.io/name": "remuda" },
      matchExpressions: [{ key: "app.kubernetes.io/component", operator: "In", values: ["ray", "serve"] }],
    },
  };
  expect(specsOf(builder, "system")["cluster-head"]).toMatchObject({
    policyTypes: ["Ingress", "Egress"],
    ingress: [{ from: OWN }, { from: [{ podSelector: { matchLabels: origin } }], ports }, { from: [service], ports }],
  });
});
