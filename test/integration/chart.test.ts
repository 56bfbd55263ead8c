import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { customKinds, workloadKinds } from "@remuda/core/resources";
import { parseManifests } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { CHART, helm } from "../support/helm.ts";

interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

async function render(values: object = {}, ...flags: string[]) {
  const objects = parseManifests(
    await helm(["template", "remuda", CHART, "--namespace=system", "--kube-version=1.30.0", ...flags], values),
  );
  const all = (kind: string, name = "") =>
    objects.filter((each) => each.kind === kind && each.metadata.name.startsWith(name));
  return {
    all,
    names: (kind: string) => all(kind).map(({ metadata }) => metadata.name),
    rules: (name: string, kinds = ["Role", "ClusterRole"]) =>
      kinds.flatMap((kind) => all(kind, name)).flatMap(({ rules }) => rules as Rule[]),
    pod: (name: string) => JSON.stringify(all("Deployment", name)[0]),
  };
}

test("no role has a wildcard, escalate, bind or impersonate", async () => {
  const { rules } = await render({ defaults: { settings: { RAY_DASHBOARD_ROUTE: "apiserver" } } });
  const words = rules("remuda").flatMap(({ apiGroups, resources, verbs }) => [...apiGroups, ...resources, ...verbs]);
  expect(words).toContain("pods");
  expect(words.filter((word) => /\*|^(escalate|bind|impersonate)$/.test(word))).toEqual([]);
});

test("the watcher writes only its Lease, and cannot read Secrets", async () => {
  const rules = (await render()).rules("remuda-watcher");
  const written = rules.filter(({ verbs }) => verbs.some((verb) => !["get", "list", "watch"].includes(verb)));
  expect(new Set(written.flatMap(({ resources }) => resources))).toEqual(new Set(["leases"]));
  expect(rules.flatMap(({ resources }) => resources)).not.toContain("secrets");
});

test("limited to some namespaces, it has no right to namespaced objects elsewhere", async () => {
  const { all, rules, pod } = await render({ namespaces: ["a", "b"] });
  expect(rules("remuda", ["ClusterRole"]).flatMap(({ resources }) => resources)).not.toContain("pods");
  expect(all("RoleBinding", "remuda-watcher").map(({ metadata }) => metadata.namespace)).toEqual(["system", "a", "b"]);
  expect(pod("remuda-gc")).toContain('{"name":"NAMESPACES","value":"a,b"}');
});

test("a service can be switched off, or given standbys and settings", async () => {
  const services = {
    ray: { enabled: false },
    gc: { replicas: 3, settings: { GC_MAX_DELETIONS: 1_000_000, GC_DRY_RUN: true } },
  };
  const { names, pod } = await render({ services });
  for (const kind of ["Deployment", "ServiceAccount", "ClusterRole"]) expect(names(kind)).not.toContain("remuda-ray");
  expect(pod("remuda-gc")).toMatch(/"replicas":3.*"GC_DRY_RUN","value":"true".*"GC_MAX_DELETIONS","value":"1000000"/);
});

test("the progress server is off unless asked for, and then has a certificate for its Service", async () => {
  const [off, on] = [await render(), await render({ trainJobProgress: true })];
  const reviewsTokens = ({ rules }: typeof on) =>
    rules("remuda-training", ["ClusterRole"]).some(({ resources }) => resources.includes("tokenreviews"));
  expect([reviewsTokens(off), reviewsTokens(on), off.all("Service", "remuda-progress")]).toEqual([false, true, []]);
  expect(on.pod("remuda-training")).toMatch(/https:..remuda-progress.system.svc:10443.*"secretName":"remuda-progress"/);
  const data = on.all("Secret", "remuda-progress")[0]?.data as Record<string, string>;
  const [own, authority] = ["tls.crt", "ca.crt"].map((file) => new X509Certificate(atob(data[file]!)));
  expect([own?.checkHost("remuda-progress.system.svc"), own?.verify(authority!.publicKey)]).toEqual([
    "remuda-progress.system.svc",
    true,
  ]);
});

test("with an external NATS, each service gets its own credentials and the TLS files", async () => {
  const external = { url: "tls://nats.example:4222", auth: "creds", tlsSecret: "tls", clientCertificate: true };
  const { names, pod } = await render({ nats: { included: false, existingSecret: "users", external } });
  expect([names("StatefulSet"), names("Secret")]).toEqual([[], ["remuda-gpu-webhook"]]);
  for (const text of [external.url, "/etc/nats/gpu-events.creds", "/etc/nats/tls.key"])
    expect(pod("remuda-gpu")).toContain(text);
  expect(pod("remuda-gpu")).not.toContain("watcher");
});

test.for<[object, RegExp]>([
  [{ nats: { replicas: 2 } }, /nats.replicas/],
  [{ services: { rey: {} } }, /rey/],
  [{ services: { gc: { replica: 2 } } }, /replica/],
  [{ namespaces: ["Team A"] }, /namespaces/],
  [{ gitOps: true }, /nats.existingSecret/],
  [{ gitOps: true, nats: { existingSecret: "a", tls: { enabled: true } } }, /nats.tls.existingSecret/],
  [{ gitOps: true, nats: { existingSecret: "a" }, trainJobProgress: true }, /trainJobProgressSecret/],
  [{ nats: { included: false, existingSecret: "users" } }, /nats.external.url/],
])("%j is refused by name", ([values, field]) => expect(render(values)).rejects.toThrow(field));

test("the alerts and the dashboard use only metrics that the docs list", async () => {
  const { all } = await render({ monitoring: { serviceMonitor: true, alerts: true, dashboard: true } });
  const used = JSON.stringify([all("PrometheusRule"), all("ConfigMap", "remuda-dashboard")]).match(/remuda_\w+/g)!;
  expect(all("ServiceMonitor")).toMatchObject([{ spec: { endpoints: [{ honorLabels: true }] } }]);
  const listed = readFileSync(`${CHART}/../../../docs/operating.md`, "utf8").match(/remuda_\w+/g);
  expect(listed).toEqual(expect.arrayContaining(used));
});

test("view and edit gain every kind of workload, and no right to write a status, a claim or a record", async () => {
  const { all, rules } = await render();
  const allowed = (role: string, verb: string) =>
    rules(role).flatMap(({ resources, verbs }) => (verbs.includes(verb) ? resources : []));
  const plurals = expect.arrayContaining(workloadKinds.map(({ plural }) => plural));
  expect([allowed("remuda-view", "watch"), allowed("remuda-edit", "create"), allowed("remuda-view", "create")]).toEqual(
    [plurals, plurals, []],
  );
  expect(JSON.stringify(rules("remuda-edit"))).not.toMatch(/remuda\.dev|\/status/);
  expect(all("ClusterRole", "remuda-edit")[0]?.metadata.labels).not.toHaveProperty([
    "rbac.authorization.k8s.io/aggregate-to-view",
  ]);

  const apart = await render({ users: { aggregateRoles: false, runtimeReaders: [] } });
  expect(JSON.stringify([apart.all("ClusterRole"), apart.all("ClusterRoleBinding")])).not.toMatch(
    /aggregate-to|system:authenticated/,
  );
});

test("the webhook is on for a new install, and an upgrade does not switch it on unasked", async () => {
  const isOn = async (values: object, ...flags: string[]) =>
    (await helm(["template", "remuda", CHART, "--kube-version=1.30.0", ...flags], values)).includes("GPU_WEBHOOK");
  const cases = [
    isOn({}),
    isOn({ gpuWebhook: false }),
    isOn({}, "--is-upgrade"),
    isOn({ gpuWebhook: true }, "--is-upgrade"),
  ];
  expect(await Promise.all(cases)).toEqual([true, false, false, true]);
});

test("with gitOps, two renders are equal", async () => {
  const values = {
    gitOps: true,
    nats: { existingSecret: "passwords", tls: { enabled: true, existingSecret: "tls" } },
    trainJobProgress: true,
    trainJobProgressSecret: "progress",
  };
  const text = () => helm(["template", "remuda", CHART, "--kube-version=1.30.0", "--include-crds"], values);
  const [first, second] = await Promise.all([text(), text()]);
  expect(first).toBe(second);
  expect(first.match(/^kind: CustomResourceDefinition$/gm)).toHaveLength(customKinds.length);
});

test("on OpenShift no pod names a user or a group", async () => {
  const openShift = "--api-versions=security.openshift.io/v1";
  const renders = [
    render(),
    render({}, openShift),
    render({ openShift: true }),
    render({ openShift: false }, openShift),
  ];
  const ids = (await Promise.all(renders)).map(
    ({ all }) => JSON.stringify([all("Deployment"), all("StatefulSet")]).match(/runAsUser|runAsGroup|fsGroup/g)?.length,
  );
  expect(ids).toEqual([18, undefined, undefined, 18]);
});

test("clusterDomain reaches the ray service and NATS's certificate, whose key no service gets", async () => {
  const { all, pod } = await render({ clusterDomain: "lab.test", nats: { tls: { enabled: true } } });
  expect(pod("remuda-ray")).toContain('{"name":"CLUSTER_DOMAIN","value":"lab.test"}');
  expect(pod("remuda-ray")).toContain('{"name":"remuda-nats-tls","items":[{"key":"ca.crt","path":"ca.crt"}]}');
  const data = all("Secret", "remuda-nats-tls")[0]?.data as Record<string, string>;
  const host = /"NATS_URL","value":"([^:]+)/.exec(pod("remuda-ray"))![1]!;
  expect(new X509Certificate(atob(data["tls.crt"]!)).checkHost(host)).toBe("*.remuda-nats.system.svc.lab.test");
});

test("a setting that uses another comes after it", async () => {
  const { pod } = await render({ defaults: { settings: { NAMESPACES: "$(POD_NAMESPACE)" } } });
  expect(pod("remuda-gc")).toMatch(/"name":"POD_NAMESPACE".*"name":"NAMESPACES"/);
});

test("given the one image, each service is a command of it", async () => {
  const { pod } = await render({ image: { repository: "registry.test/remuda", tag: "1" } });
  expect(pod("remuda-gpu")).toContain('"image":"registry.test/remuda:1","args":["serve","gpu"]');
});

test("in a single process, the services that are on keep their own settings, rights and Services", async () => {
  const services = { ray: { enabled: false }, gc: { settings: { LOG_LEVEL: "debug" } } };
  const { all, names, pod } = await render({ singleProcess: true, trainJobProgress: true, services });
  expect([names("Deployment"), names("ServiceAccount")]).toEqual([["remuda-serve"], ["remuda-serve"]]);
  expect(pod("remuda-serve")).toMatch(/"args":\["serve","gc","gpu","training","watcher"\].*"GC__LOG_LEVEL"/);
  expect(names("ClusterRoleBinding")).not.toContain("remuda-ray");
  expect(all("ClusterRoleBinding", "remuda-gpu")).toMatchObject([{ subjects: [{ name: "remuda-serve" }] }]);
  for (const name of ["remuda-gpu-webhook", "remuda-progress"])
    expect(all("Service", name)).toMatchObject([{ spec: { selector: { "app.kubernetes.io/component": "serve" } } }]);
});
