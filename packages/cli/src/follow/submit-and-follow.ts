import { followLogs, type Target } from "@remuda/client";
import { note } from "../output/print.ts";
import type { Session } from "../session.ts";
import { exitAs } from "./exit.ts";
import { interruption } from "./interruption.ts";
import { linePrinter } from "./lines.ts";
import { statusPrinter } from "./status.ts";

/** Ctrl-C does not cut a submission short, and then leaves the job running. */
export async function submitAndFollow(session: Session, follow: boolean, submit: () => Promise<Target>): Promise<void> {
  const signal = interruption();
  const target = await submit();
  const [first] = target.workloads;
  const several = target.workloads.length > 1;
  const name = `${target.sweep ? target.label : `${first?.kind.toLowerCase()}/${first?.metadata.name}`}${session.flagsFor(target.namespace)}`;
  if (!follow) return console.log(target.label.replaceAll(", ", "\n"));

  note(`Submitted ${target.label}${target.sweep && several ? `, with ${target.workloads.length} jobs` : ""}.`);
  const follower = { signal, notify: note, line: linePrinter(target, {}), state: statusPrinter(target) };
  const last = await followLogs(session.kube, target, {}, follower);
  if (last) return exitAs(session, target, last);
  note(`Detached from ${target.label}, which goes on.`);
  note(`Follow it again with: remuda logs -f ${name}`);
  note(`Stop it with: remuda cancel ${name}`);
  process.exitCode = Number(signal.reason);
}
