import { readFileSync } from "node:fs";
import { inParallel, type Kube } from "@remuda/core/kube";
import { type Kind, type Manifest, Namespace, ServiceAccount } from "@remuda/core/resources";
import { parse } from "yaml";
import { z } from "zod";
import { projectFile, readManifests, SERVICES } from "./project.ts";
import { waitFor } from "./wait.ts";

export const SYSTEM_NAMESPACE = "remuda-system";

/** Applies objects of any kind in order, as `kubectl apply --server-side --force-conflicts` does. */
export async function applyManifests(kube: Kube, manifests: readonly Manifest[], namespace = "default"): Promise<void> {
  for (const manifest of manifests) {
    const kind = await servedKind(kube, String(manifest.apiVersion), String(manifest.kind));
    const place = kind.namespaced ? (manifest.metadata.namespace ?? namespace) : undefined;
    await kube.client(kind).apply({ ...manifest, metadata: { ...manifest.metadata, namespace: place } });
  }
}

function servedKind(kube: Kube, apiVersion: string, kind: string): Promise<Kind> {
  const find = async (): Promise<Kind | undefined> =>
    (await kube.discover(apiVersion)).find((each) => each.kind === kind);
  return waitFor(`the API server to serve ${kind} in ${apiVersion}`, find, { timeoutMs: 120_000 });
}

/** Applies CRDs, ours unless others are given, and waits until they are served. */
export async function installCrds(
  kube: Kube,
  crds: readonly Manifest[] = readManifests(projectFile("deploy/crds")),
): Promise<void> {
  const served = z.object({
    group: z.string(),
    names: z.object({ kind: z.string() }),
    versions: z.array(z.object({ name: z.string(), storage: z.boolean() })),
  });
  await inParallel(crds, 4, async (crd) => {
    await applyManifests(kube, [crd]);
    const { group, names, versions } = served.parse(crd.spec);
    await servedKind(kube, `${group}/${versions.find(({ storage }) => storage)?.name}`, names.kind);
  });
}

/** A namespace in which pods can be created at once, without waiting for the controller manager. */
export async function createNamespace(kube: Kube, name: string): Promise<void> {
  await kube.client(Namespace).apply({ metadata: { name } });
  await kube.client(ServiceAccount).apply({ metadata: { namespace: name, name: "default" } });
}

const roleFile = z.record(z.string(), z.array(z.unknown()));

/** Gives the user `remuda-<service>` the very rules that the Helm chart gives the service's account. */
export async function installRoles(kube: Kube): Promise<void> {
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const rulesIn = (service: string): unknown[] => {
    const text = readFileSync(projectFile("deploy/helm/remuda/roles", `${service}.yaml`), "utf8");
    return Object.values(roleFile.parse(parse(text))).flat();
  };
  const grant = (kind: string, name: string, rules: unknown[]): Manifest[] => [
    { apiVersion, kind, metadata: { name: `sandbox-${name}` }, rules },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata: { name: `sandbox-${name}` },
      roleRef: { kind, name: `sandbox-${name}` },
      subjects: [{ kind: "User", name }],
    },
  ];
  await inParallel(SERVICES, SERVICES.length, (service) => {
    const name = `remuda-${service}`;
    const leases = { apiGroups: ["coordination.k8s.io"], resources: ["leases"] };
    const lease = [
      { ...leases, verbs: ["create"] },
      { ...leases, verbs: ["get", "update"], resourceNames: [name] },
    ];
    const manifests = [...grant("ClusterRole", name, rulesIn(service)), ...grant("Role", name, lease)];
    return applyManifests(kube, manifests, SYSTEM_NAMESPACE);
  });
}
