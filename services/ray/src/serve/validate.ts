import { parseDuration, type RayService, refuseIf } from "@remuda/core/resources";
import { checkEnvelope, checkName } from "../checks.ts";
import { servePorts } from "../cluster/services.ts";
import { readClusterSpec } from "../cluster/validate.ts";
import { readServiceTemplate, type ServiceTemplate } from "../service-child.ts";
import { readServeConfig, type ServeConfig } from "./config.ts";
import { INCREMENTAL, type IncrementalOptions, readIncremental } from "./incremental/options.ts";

const INITIALIZING_TIMEOUT = "ray.io/initializing-timeout";
const STRATEGIES = ["NewCluster", INCREMENTAL, "None"];

/** The fields of a valid RayService that have to be parsed. */
export interface ServiceInput {
  config: ServeConfig | undefined;
  serveService: ServiceTemplate | undefined;
  initializingSeconds: number | undefined;
  incremental: IncrementalOptions | undefined;
}

export function readService(service: RayService): ServiceInput {
  const { metadata, spec } = service;
  checkName(service, 47);
  const type = spec.upgradeStrategy?.type || "NewCluster";
  const field = "spec.upgradeStrategy.type";
  refuseIf(!STRATEGIES.includes(type), field, `is "${type}", and must be one of ${STRATEGIES.join(", ")}`);
  const incremental = readIncremental(spec);

  const { head } = readClusterSpec(spec.rayClusterConfig, "spec.rayClusterConfig", metadata.annotations, "RayService");
  const at = `${head.field}.headService`;
  const headService = readServiceTemplate(spec.rayClusterConfig.headGroupSpec.headService, at);
  refuseIf(headService?.metadata.name, `${at}.metadata.name`, "cannot be set, as two clusters run during an upgrade");
  checkEnvelope(spec.serveService, "spec.serveService");
  const serveService = readServiceTemplate(spec.serveService, "spec.serveService");
  const hasPorts = servePorts(head).length > 0 || serveService?.spec.ports?.length;
  const ports = `${head.field}.template.spec.containers[0].ports`;
  refuseIf(!hasPorts, ports, "needs a port named serve, unless spec.serveService lists its own");

  const timeout = metadata.annotations?.[INITIALIZING_TIMEOUT];
  const initializingSeconds = parseDuration(timeout ?? "");
  const problem = `"${timeout}" is not a duration above 0, such as 300 or 5m`;
  refuseIf(timeout !== undefined && !initializingSeconds, `metadata.annotations[${INITIALIZING_TIMEOUT}]`, problem);
  return { config: readServeConfig(spec.serveConfigV2), serveService, initializingSeconds, incremental };
}
