import { builtinKind, envelope, keyOf, StorageClass } from "@remuda/core/resources";
import { z } from "zod";
import type { Session } from "../session.ts";
import { type CheckResult, failed, ok, warning } from "./finding.ts";
import { listComponents, OF_ITS_NATS } from "./installation.ts";

const claim = z.object({
  ...envelope,
  spec: z.object({ storageClassName: z.string().optional(), volumeName: z.string().optional() }),
});
const Claim = builtinKind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", "none", claim);

const DEFAULT_MARKS = ["storageclass", "storageclass.beta"].map((group) => `${group}.kubernetes.io/is-default-class`);

/** Whether NATS has its volume, or would get one. Every service waits for NATS. */
export async function checkStorage(session: Session): Promise<CheckResult> {
  const [classes, claims, components] = await Promise.all([
    session.list(StorageClass),
    session.list(Claim, { labelSelector: OF_ITS_NATS }),
    listComponents(session),
  ]);
  const names = classes.map(({ metadata }) => metadata.name);
  const choices = `${names.length > 0 ? `nats.storage.className (${names.join(", ")}) or ` : ""}nats.storage.persistent=false`;

  const unbound = claims.find(({ spec }) => !spec.volumeName);
  if (unbound) {
    const { storageClassName: wanted } = unbound.spec;
    const waits = `NATS's claim ${keyOf(unbound.metadata)} is Pending`;
    if (wanted && names.includes(wanted))
      return failed(`${waits}; check the storage driver of class ${wanted}, and the claim's events`);
    const cause = wanted ? `there is no StorageClass ${wanted}` : "it has no StorageClass";
    return failed(`${waits}, as ${cause}; uninstall, delete the claim, and install with ${choices}`);
  }
  if (components.length > 0) return ok(claims.length > 0 ? "NATS has its volume" : "the chart claims no volume");

  const standard = classes.find(({ metadata }) => DEFAULT_MARKS.some((key) => metadata.annotations?.[key] === "true"));
  return standard
    ? ok(`the default StorageClass is ${standard.metadata.name}`)
    : warning(`with no default StorageClass, the chart's NATS would stay Pending; set ${choices}`);
}
