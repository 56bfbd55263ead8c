import type { Bus } from "@remuda/core/events";
import { timestamp } from "@remuda/core/resources";
import { SERVICES } from "@remuda/sandbox";
import { z } from "zod";
import { checkCrds } from "../doctor/crds.ts";
import { type CheckResult, examine, failed, ok, warning } from "../doctor/finding.ts";
import { checkLimits } from "../doctor/limits.ts";
import { checkOperators, checkWebhooks } from "../doctor/rivals.ts";
import { checkService } from "../doctor/services.ts";
import { historyStart } from "../history.ts";
import { type Output, print } from "../output/print.ts";
import { table } from "../output/table.ts";
import { colourOf } from "../output/text.ts";
import type { Session } from "../session.ts";

const OLDEST_MINOR = 30;

export async function doctor(session: Session, options: Output): Promise<void> {
  let bus: Bus | undefined;
  const [api, nats] = await Promise.all([
    examine("API server", () => checkApiServer(session)),
    examine("NATS", async () => {
      if (!session.natsUrl) return warning("not checked, as NATS_URL is not set");
      bus = await session.bus();
      return ok(`${bus.nats.info?.version}, with events since ${timestamp(await historyStart(bus))}`);
    }),
  ]);
  const others = (): Promise<typeof api>[] => [
    examine("CRDs", () => checkCrds(session.kube)),
    ...SERVICES.map((service) => examine(service, () => checkService(session, bus, service))),
    examine("GPU limits", () => checkLimits(session)),
    examine("Other operators", () => checkOperators(session)),
    examine("Their webhooks", () => checkWebhooks(session)),
  ];
  const findings = [api, nats, ...(api.result === "failed" ? [] : await Promise.all(others()))];

  print(options, findings, () =>
    table(findings, [
      { title: "Check", cell: (row) => row.check },
      { title: "Result", cell: (row) => row.result, colour: colourOf },
      { title: "Detail", cell: (row) => row.detail },
    ]),
  );
  const failures = findings.filter(({ result }) => result === "failed").map(({ check }) => check);
  if (failures.length > 0) throw new Error(`these checks failed: ${failures.join(", ")}`);
}

async function checkApiServer({ kube: { transport } }: Session): Promise<CheckResult> {
  const answer = await transport.json({ method: "GET", path: "/version", timeoutMs: 5000 });
  const { gitVersion, minor } = z.object({ gitVersion: z.string(), minor: z.string() }).parse(answer);
  const found = `${gitVersion} at ${transport.credentials.server.origin}`;
  return Number.parseInt(minor, 10) >= OLDEST_MINOR
    ? ok(found)
    : failed(`${found}; Remuda needs 1.${OLDEST_MINOR} or later`);
}
