import type { Kube } from "@remuda/core/kube";
import { CustomResourceDefinition, containsJson, customKinds, type Kind, toCrd } from "@remuda/core/resources";
import { type CheckResult, failed, ok } from "./finding.ts";

export const APPLY_CRDS = "kubectl apply --server-side --force-conflicts -f deploy/crds";

/** A CRD that differs is another operator's, or another release's. */
export async function compareCrds(kube: Kube): Promise<{ absent: Kind[]; different: Kind[] }> {
  const stored = await Promise.all(
    customKinds.map((kind) => kube.client(CustomResourceDefinition).get(toCrd(kind).metadata)),
  );
  return {
    absent: customKinds.filter((_, i) => !stored[i]),
    different: customKinds.filter((kind, i) => stored[i] && !containsJson(stored[i], { spec: toCrd(kind).spec })),
  };
}

export async function checkCrds(kube: Kube): Promise<CheckResult> {
  const { absent, different } = await compareCrds(kube);
  const problems = [
    absent.length > 0 && `absent: ${kindNames(absent)}`,
    different.length > 0 && `not this release's: ${kindNames(different)}`,
  ].filter(Boolean);
  return problems.length > 0
    ? failed(`${problems.join("; ")}; run ${APPLY_CRDS}`)
    : ok(`all ${customKinds.length} are current`);
}

/** Helm installs the CRDs that are absent, and never replaces one. */
export async function checkCrdsBeforeInstall(kube: Kube): Promise<CheckResult> {
  const { absent, different } = await compareCrds(kube);
  return different.length > 0
    ? failed(`not this release's: ${kindNames(different)}; see docs/migrating.md, then run ${APPLY_CRDS}`)
    : ok(`the chart installs the ${absent.length} that are absent`);
}

export function kindNames(kinds: readonly Kind[]): string {
  return kinds.map(({ kind }) => kind).join(", ");
}
