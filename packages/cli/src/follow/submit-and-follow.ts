import { followLogs, labelOf, type Target } from "@remuda/client";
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
  const several = target.workloads.length > 1;
  const names = target.sweep ? [target.label] : target.workloads.map(labelOf);
  const flags = session.flagsFor(target.namespace);
  if (!follow) return console.log(names.join("\n"));

  note(`Submitted ${target.label}${target.sweep && several ? `, with ${target.workloads.length} jobs` : ""}.`);
  const follower = { signal, notify: note, line: linePrinter(target, {}), state: statusPrinter(target) };
  const last = await followLogs(session.kube, target, {}, follower);
  if (last) return exitAs(session, target, last);
  note(`Detached from ${target.label}, which goes on.`);
  for (const name of names) note(`Follow it again with: remuda logs -f ${name}${flags}`);
  note(`Stop it with: remuda cancel ${names.join(" ")}${flags}`);
  process.exitCode = Number(signal.reason);
}
