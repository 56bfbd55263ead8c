import { CustomResourceDefinition, keyOf, Secret } from "@remuda/core/resources";
import type { Session } from "../session.ts";
import { type CheckResult, ok, warning } from "./finding.ts";
import { listComponents, OF_THE_CHART } from "./installation.ts";

/** Helm puts this on what it installs itself, and so on what it can look up at the next upgrade. */
const INSTALLED_BY_HELM = "meta.helm.sh/release-name";
/** The components whose Secrets the chart fills with random values. */
const GENERATED = `${OF_THE_CHART},app.kubernetes.io/component in (nats,training)`;
const REMEDY = "set gitOps: true, and see docs/installing.md";

/** Whether the next render of the chart would replace its passwords and certificates. */
export async function checkGeneratedSecrets(session: Session): Promise<CheckResult> {
  if ((await listComponents(session)).length === 0) {
    const argo = await session.kube.client(CustomResourceDefinition).get({ name: "applications.argoproj.io" });
    return argo
      ? warning(`Argo CD is here, and would make new passwords at each sync; to install with it, ${REMEDY}`)
      : ok("Helm keeps those that it generates");
  }
  const secrets = await session.list(Secret, { labelSelector: GENERATED, metadataOnly: true });
  const rendered = secrets.filter(({ metadata }) => !metadata.annotations?.[INSTALLED_BY_HELM]);
  const names = rendered.map(({ metadata }) => keyOf(metadata)).join(", ");
  return names
    ? warning(`Helm did not install ${names}, so the next render replaces what they hold; ${REMEDY}`)
    : ok("an upgrade keeps them");
}
