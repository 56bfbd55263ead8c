import { type Bus, EVENTS_STREAM } from "@remuda/core/events";
import { ConfigMap, keyOf } from "@remuda/core/resources";
import { ErrorCode, NatsError } from "nats";
import type { Session } from "../session.ts";
import { type CheckResult, ok, warning } from "./finding.ts";
import { OF_ITS_NATS } from "./installation.ts";

const NEW_ACKS = `$JS.ACK.*.*.${EVENTS_STREAM}`;
const STALLS = "the form of acks that NATS 2.14 can use, under which readers would stall";

/** Asks the server where it can be reached, and otherwise reads the chart's configuration. */
export async function checkNatsPermissions(session: Session, bus: Bus | undefined): Promise<CheckResult> {
  if (bus) {
    return (await mayAckInNewForm(bus))
      ? ok("both forms of acks are allowed")
      : warning(`this user may not send ${STALLS}; upgrade the chart, or copy its nats-users and nats-accounts.json`);
  }
  const configs = await session.list(ConfigMap, { labelSelector: OF_ITS_NATS });
  const old = configs.find(({ data }) => !data?.["nats.conf"]?.includes(NEW_ACKS));
  if (old) return warning(`${keyOf(old.metadata)} does not allow ${STALLS}; upgrade the chart`);
  return configs.length > 0 ? ok("both forms of acks are allowed") : warning("not checked, as NATS_URL is not set");
}

/** The ack names no real account or consumer, so nothing acts on it or answers. Only a refusal tells. */
async function mayAckInNewForm({ nats }: Bus): Promise<boolean> {
  const subject = `$JS.ACK._.doctor.${EVENTS_STREAM}.doctor.1.1.1.1.0`;
  const outcome = await nats.request(subject, "", { timeout: 2000 }).catch((error: unknown) => error);
  return !(outcome instanceof NatsError && outcome.code === String(ErrorCode.PermissionsViolation));
}
