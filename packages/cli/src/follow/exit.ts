import { countStates, label, outcomeOf, summaryOf, type Target } from "@remuda/client";
import type { KubeObject } from "@remuda/core/resources";
import { note } from "../output/print.ts";
import type { Session } from "../session.ts";

/** Sets the exit code by how a target's workloads ended, and says where to look after a failure. */
export async function exitAs(session: Session, target: Target, last: readonly KubeObject[]): Promise<void> {
  const {
    failed: [failed],
    deleted,
    exitCode,
  } = await outcomeOf(session.kube, target, last);
  if (target.workloads.length > 1) {
    note(
      `${target.label}: ${[countStates(last.map(summaryOf)), deleted > 0 && `${deleted} deleted`].filter(Boolean).join(", ")}`,
    );
  } else if (deleted > 0) note(`${target.label} was deleted.`);
  if (failed) note(`To learn more: remuda why ${label(failed.kind, failed.name)}${session.flagsFor(target.namespace)}`);
  process.exitCode = exitCode;
}
