import { ignore, isNotFound } from "@remuda/core/kube";
import { keyOf, Namespace } from "@remuda/core/resources";
import type { Session } from "../session.ts";
import { type CheckResult, failed, ok } from "./finding.ts";
import { listComponents } from "./installation.ts";

/** On a namespace, as `<first>/<count>`. */
const UID_RANGE = "openshift.io/sa.scc.uid-range";

/** OpenShift refuses a pod whose user id is outside its namespace's range. */
export async function checkUserIds(session: Session): Promise<CheckResult> {
  const { kube } = session;
  if (!(await kube.discover("security.openshift.io/v1").catch(ignore(isNotFound))))
    return ok("this is not OpenShift, so the chart's fixed ids will do");

  const refused: string[] = [];
  for (const { metadata, spec } of await listComponents(session)) {
    const id = spec.template.spec.securityContext?.runAsUser;
    if (id === undefined) continue;
    const namespace = await kube.client(Namespace).get({ name: metadata.namespace ?? "" });
    const [first = 0, count = 0] = namespace?.metadata.annotations?.[UID_RANGE]?.split("/").map(Number) ?? [];
    if (id < first || id >= first + count) refused.push(keyOf(metadata));
  }
  return refused.length > 0
    ? failed(`OpenShift refuses the fixed user id of ${refused.join(", ")}; set openShift: true in the chart`)
    : ok("OpenShift chooses them; where the chart is rendered away from the cluster, set openShift: true");
}
