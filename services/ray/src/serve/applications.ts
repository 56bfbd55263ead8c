import type { Problem } from "@remuda/core/controller";
import { clip, messageOf, type ServeApplication } from "@remuda/core/resources";
import { headline, type ServeDetails } from "../dashboard/answers.ts";
import type { Dashboard } from "../dashboard/dashboard.ts";
import type { ServeConfig } from "./config.ts";

/** The result of polling Serve on one cluster. */
export interface ServeReport {
  /** Absent if Ray did not answer. */
  applications?: Record<string, ServeApplication> | undefined;
  /** The hash of the config that it last accepted. */
  accepted?: string | undefined;
  problem?: Problem | undefined;
}

/**
 * Keeps a cluster's Serve at `config`, if one is given, and reports its applications as they are after that.
 * If Ray refuses it and has no applications, it is given the `earlier` one that it had accepted.
 */
export function followServe(
  dashboard: Dashboard,
  config: ServeConfig | undefined,
  stored: string | undefined,
  earlier?: ServeConfig,
): () => Promise<ServeReport> {
  let accepted = stored;
  const { applications: listed } = config?.value ?? {};
  const wantsApplications = Array.isArray(listed) && listed.length > 0;

  return async () => {
    let problem: Problem | undefined;
    try {
      let found = await dashboard.applications();
      // A head that has restarted has forgotten its applications.
      if (config && (accepted !== config.hash || (wantsApplications && Object.keys(found).length === 0))) {
        try {
          await dashboard.deploy(config.value);
          accepted = config.hash;
        } catch (error) {
          const message = `spec.serveConfigV2: Ray did not take it: ${messageOf(error)}`;
          problem = { reason: "FailedToUpdateServeApplications", message };
          if (earlier && earlier.hash !== config.hash && Object.keys(found).length === 0)
            await dashboard.deploy(earlier.value).catch(() => undefined);
        }
        if (!problem) found = await dashboard.applications();
      }
      return { applications: statusesOf(found), accepted, problem };
    } catch (error) {
      return { accepted, problem: unanswered(messageOf(error)) };
    }
  };
}

export function unanswered(detail: string): Problem {
  return { reason: "ServeStatusUnknown", message: `Ray's dashboard does not answer: ${detail}` };
}

function statusesOf(found: ServeDetails["applications"]): Record<string, ServeApplication> {
  const health = ({ status, message }: { status: string; message?: string | null | undefined }): ServeApplication => ({
    status,
    message: message ? clip(message) : undefined,
  });
  return Object.fromEntries(
    Object.entries(found).map(([name, application]) => {
      const deployments = Object.entries(application.deployments ?? {}).map(([key, each]) => [key, health(each)]);
      return [name || "default", { ...health(application), serveDeploymentStatuses: Object.fromEntries(deployments) }];
    }),
  );
}

/** A cluster with no application is not ready: every request to it would fail. */
export function isServing(report: ServeReport | undefined, config: ServeConfig | undefined): boolean {
  const applications = Object.values(report?.applications ?? {});
  const current = !config || report?.accepted === config.hash;
  return current && applications.length > 0 && applications.every(({ status }) => status === "RUNNING");
}

export function applicationProblem(applications: Record<string, ServeApplication> = {}): Problem | undefined {
  const [name, broken] =
    Object.entries(applications).find(([, { status }]) => status === "DEPLOY_FAILED" || status === "UNHEALTHY") ?? [];
  if (!broken) return undefined;
  const reason = broken.status === "UNHEALTHY" ? "ApplicationUnhealthy" : "DeployFailed";
  return { reason, message: `application ${name}: ${headline(broken.message ?? broken.status ?? "")}` };
}
