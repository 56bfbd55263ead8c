import { builtinKind, envelope, keyOf } from "@remuda/core/resources";
import { z } from "zod";
import type { Session } from "../session.ts";
import { type CheckResult, ok, warning } from "./finding.ts";
import { OF_THE_CHART } from "./installation.ts";

const spec = z.object({ endpoints: z.array(z.object({ honorLabels: z.boolean().optional() })) });
const schema = z.object({ ...envelope, spec });
const ServiceMonitor = builtinKind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", "none", schema);

export async function checkMonitoring(session: Session): Promise<CheckResult> {
  const monitors = await session.list(ServiceMonitor, { labelSelector: OF_THE_CHART });
  const wrong = monitors.find(({ spec }) => spec.endpoints.some(({ honorLabels }) => !honorLabels));
  if (!wrong) return ok(monitors.length > 0 ? "metrics keep their own labels" : "the chart has no ServiceMonitor here");
  return warning(
    `ServiceMonitor ${keyOf(wrong.metadata)} lacks honorLabels, so metrics show Remuda's namespace for the workload's; upgrade the chart`,
  );
}
