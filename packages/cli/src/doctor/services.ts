import { isHeld, leaseOf } from "@remuda/client";
import { ask, type Bus, statusQuestion } from "@remuda/core/events";
import { ago } from "../output/text.ts";
import type { Session } from "../session.ts";
import { type CheckResult, failed, ok, warning } from "./finding.ts";

/** Asks the service itself where NATS can be reached, and otherwise goes by its Lease. */
export async function checkService(session: Session, bus: Bus | undefined, service: string): Promise<CheckResult> {
  const status = bus && (await ask(bus, statusQuestion(service), {}).catch(() => undefined));
  if (status)
    return status.ready ? ok("ready") : failed(`waits for ${status.waitingFor.join(", ") || "its first list"}`);

  const latest = await leaseOf(session.kube, service);
  if (!latest)
    return service === "watcher" ? failed("has never run") : warning("has never run; it may be switched off");
  const { renewTime = "" } = latest.spec;
  if (!isHeld(latest))
    return failed(`has no leader; its lease in ${latest.metadata.namespace} was last renewed ${ago(renewTime)} ago`);
  return bus ? failed("holds its lease, but does not answer on NATS") : ok("has a leader");
}
