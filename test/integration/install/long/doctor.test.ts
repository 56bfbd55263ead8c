// The chart on a real control plane with no node. OpenShift, Argo CD and Prometheus are only stand-in CRDs.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { bareKind, Secret } from "@remuda/core/resources";
import { findProgram, installCrds, projectFile, run } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { launch } from "../../../support/command.ts";
import { CHART, helm } from "../../../support/helm.ts";
import { standInCrd } from "../../../support/stand-in-crd.ts";

const cluster = useCluster({ nodes: [], crds: [] });
const namespace = "remuda-system";
const STAND_INS = [
  bareKind("security.openshift.io/v1", "SecurityContextConstraints", "securitycontextconstraints", "none"),
  bareKind("argoproj.io/v1alpha1", "Application", "applications", "none"),
  bareKind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", "none"),
].map(standInCrd);
const kubectl = (line: string, input?: string) =>
  cluster.sandbox.kubectl([`-n=${namespace}`, ...line.split(" ")], input);
const release = (line: string, values?: object) =>
  helm([...line.split(" "), `--namespace=${namespace}`], values, cluster.sandbox.plane.kubeconfig);
const sync = async (values: object) =>
  kubectl(
    "apply --server-side --force-conflicts -f -",
    await helm(["template", "remuda", CHART, "--kube-version=1.34.0", `-n=${namespace}`], values),
  );

/** Each check's result and detail. */
async function doctor(flags: string[] = [], env: object = {}): Promise<Record<string, string>> {
  const command = [process.execPath, projectFile("packages/cli/dist/main.js"), "doctor", "-o", "json", ...flags];
  const { stdout } = await launch(command, { KUBECONFIG: cluster.sandbox.plane.kubeconfig, ...env }).ended;
  const findings: Record<string, string>[] = JSON.parse(stdout);
  return Object.fromEntries(findings.map(({ check, result, detail }) => [check, `${result}: ${detail}`]));
}
const saying = (checks: Record<string, RegExp>) =>
  Object.fromEntries(Object.entries(checks).map(([check, pattern]) => [check, expect.stringMatching(pattern)]));

test("before an install, it fails nothing on an empty cluster, and warns of each trap", async () => {
  const empty = await doctor(["--before-install"]);
  expect(Object.values(empty).filter((text) => text.startsWith("failed"))).toEqual([]);
  expect(empty).toMatchObject(saying({ Storage: /^warning: .*nats.storage.persistent=false/, Passwords: /^ok/ }));

  const Corefile = ".:53 {\n  kubernetes lab.test. in-addr.arpa ip6.arpa {\n    pods insecure\n  }\n}";
  await cluster.sandbox.apply([
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: "kube-system", name: "coredns" },
      data: { Corefile },
    },
    {
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: "gp2" },
      provisioner: "example.test/none",
    },
  ]);
  await installCrds(cluster.kube, STAND_INS);
  expect(await doctor(["--before-install"])).toMatchObject(
    saying({
      Storage: /^warning: .*nats.storage.className \(gp2\)/,
      "DNS domain": /^warning: .*set clusterDomain: lab.test in/,
      Passwords: /^warning: Argo CD .*gitOps: true/,
      "User ids": /^ok: OpenShift/,
    }),
  );
});

test("after an install that walks into them, Helm and doctor say how to mend each", async () => {
  const notes = await release(`install remuda ${CHART}`, { openShift: false, monitoring: { serviceMonitor: true } });
  expect(notes).toContain("WARNING: this cluster has no default StorageClass");
  await kubectl(`annotate namespace ${namespace} openshift.io/sa.scc.uid-range=1000650000/10000`);
  await kubectl('patch servicemonitor remuda --type=merge -p {"spec":{"endpoints":[{"port":"http"}]}}');
  await kubectl('patch configmap remuda-nats --type=merge -p {"data":{"nats.conf":"port:4222"}}');
  await expect.poll(doctor).toMatchObject(
    saying({
      CRDs: /^ok/,
      Storage: /^failed: .*data-remuda-nats-0 is Pending, as it has no StorageClass/,
      "User ids": /^failed: .*remuda-nats; set openShift: true/,
      "DNS domain": /^failed: the services use cluster.local, but CoreDNS serves lab.test/,
      Pods: /^failed: .*remuda-nats-0 has no node/,
      Monitoring: /^warning: .*lacks honorLabels/,
      "NATS permissions": /^warning: .*does not allow/,
      Passwords: /^ok/,
    }),
  );
  await release("uninstall remuda");
  await kubectl("delete pvc --all");
});

const MENDED = { clusterDomain: "lab.test", openShift: true, monitoring: { serviceMonitor: true } };
const nats = { storage: { persistent: false } };

test("it finds passwords that the next render would replace, and passes the manual's way for GitOps", async () => {
  await sync({ ...MENDED, nats });
  expect((await doctor()).Passwords).toMatch(/^warning: Helm did not install remuda-system\/remuda-nats/);
  await kubectl("delete secret remuda-nats remuda-nats-integration");

  const manual = readFileSync(projectFile("docs/installing.md"), "utf8");
  const script = /## GitOps.*?```sh\n(.*?)```/s.exec(manual)![1]!;
  const { plane, workspace } = cluster.sandbox;
  const PATH = `${dirname(await findProgram("kubectl"))}:${process.env.PATH}`;
  await run(["bash", "-euc", script], { env: { PATH, KUBECONFIG: plane.kubeconfig, HOME: workspace.folder } });
  const values = { ...MENDED, gitOps: true, nats: { ...nats, replicas: 3, existingSecret: "remuda-passwords" } };
  await sync(values);
  const specs = () => kubectl("get deployments,statefulsets -o jsonpath={..generation}{..spec}");
  const first = await specs();
  await sync(values);
  expect(await specs()).toBe(first);

  const { data } = await cluster.until(Secret, { namespace, name: "remuda-passwords" });
  const needed = new Set(first.match(/(?<="key":")[\w-]+(?=","name":"remuda-passwords")/g));
  expect(Object.keys(data!).sort()).toEqual([...needed].sort());
  const passed = ["Storage", "User ids", "DNS domain", "Passwords", "Monitoring", "NATS permissions"];
  expect(await doctor()).toMatchObject(saying(Object.fromEntries(passed.map((check) => [check, /^ok/]))));
});

test("given NATS, it asks the server whether the new form of acks is allowed", async () => {
  const as = (name: string) => {
    const { url, user, password } = cluster.sandbox.nats.access(name);
    return doctor([], { NATS_URL: url, NATS_USER: user, NATS_PASSWORD: password });
  };
  await cluster.start("watcher");
  expect((await as("integration"))["NATS permissions"]).toMatch(/^ok/);
  expect((await as("ray-events"))["NATS permissions"]).toMatch(/^warning: this user may not/);
});
