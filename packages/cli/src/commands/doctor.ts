import { whoAmI } from "@remuda/client";
import type { Bus } from "@remuda/core/events";
import { timestamp } from "@remuda/core/resources";
import { SERVICES } from "@remuda/sandbox";
import { z } from "zod";
import { checkCrds, checkCrdsBeforeInstall } from "../doctor/crds.ts";
import { checkDomain } from "../doctor/domain.ts";
import { type CheckResult, examine, examineIfAllowed, type Finding, failed, ok, warning } from "../doctor/finding.ts";
import { checkGeneratedSecrets } from "../doctor/gitops.ts";
import { checkLimits } from "../doctor/limits.ts";
import { checkMonitoring } from "../doctor/monitoring.ts";
import { checkNatsPermissions } from "../doctor/nats.ts";
import { checkUserIds } from "../doctor/openshift.ts";
import { checkPods } from "../doctor/pods.ts";
import { checkOperators, checkWebhooks } from "../doctor/rivals.ts";
import { checkService } from "../doctor/services.ts";
import { checkStorage } from "../doctor/storage.ts";
import { historyStart } from "../history.ts";
import { type Output, print } from "../output/print.ts";
import { table } from "../output/table.ts";
import { colourOf } from "../output/text.ts";
import type { Session } from "../session.ts";

const OLDEST_MINOR = 30;

export async function doctor(session: Session, options: Output & { beforeInstall?: boolean }): Promise<void> {
  let bus: Bus | undefined;
  const [api, nats] = await Promise.all([
    examine("API server", () => checkApiServer(session)),
    examine("NATS", async () => {
      if (!session.natsUrl) return warning("not checked, as NATS_URL is not set");
      bus = await session.bus();
      return ok(`${bus.nats.info?.version}, with events since ${timestamp(await historyStart(bus))}`);
    }),
  ]);
  const findings = [api, nats];
  if (api.result !== "failed") findings.push(await examine("Credentials", () => checkCredentials(session)));
  if (findings.every(({ check, result }) => check === "NATS" || result !== "failed")) {
    const own = options.beforeInstall
      ? [examine("CRDs", () => checkCrdsBeforeInstall(session.kube))]
      : examineInstallation(session, bus);
    findings.push(...(await Promise.all([...own, ...examineCluster(session)])));
  }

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

function examineInstallation(session: Session, bus: Bus | undefined): Promise<Finding>[] {
  return [
    examine("CRDs", () => checkCrds(session.kube)),
    examineIfAllowed("Pods", () => checkPods(session)),
    ...SERVICES.map((service) => examine(service, () => checkService(session, bus, service))),
    examine("GPU limits", () => checkLimits(session)),
    examineIfAllowed("NATS permissions", () => checkNatsPermissions(session, bus)),
    examineIfAllowed("Monitoring", () => checkMonitoring(session)),
  ];
}

/** What can be wrong before an install as well as after. */
function examineCluster(session: Session): Promise<Finding>[] {
  return [
    examineIfAllowed("Storage", () => checkStorage(session)),
    examineIfAllowed("User ids", () => checkUserIds(session)),
    examineIfAllowed("DNS domain", () => checkDomain(session)),
    examineIfAllowed("Passwords", () => checkGeneratedSecrets(session)),
    examine("Other operators", () => checkOperators(session)),
    examine("Their webhooks", () => checkWebhooks(session)),
  ];
}

/** Anyone may ask for the version, so that shows nothing of the credentials. */
async function checkCredentials({ kube }: Session): Promise<CheckResult> {
  return ok(`you are ${await whoAmI(kube)}`);
}

async function checkApiServer({ kube: { transport } }: Session): Promise<CheckResult> {
  const answer = await transport.json({ method: "GET", path: "/version", timeoutMs: 5000 });
  const { gitVersion, minor } = z.object({ gitVersion: z.string(), minor: z.string() }).parse(answer);
  const found = `${gitVersion} at ${transport.credentials.server.origin}`;
  return Number.parseInt(minor, 10) >= OLDEST_MINOR
    ? ok(found)
    : failed(`${found}; Remuda needs 1.${OLDEST_MINOR} or later`);
}
