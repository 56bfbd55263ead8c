import { type Labels, parseMilli, type RayClusterSpec, refuseIf } from "@remuda/core/resources";
import { checkEnvelope, isLabelKey, isLabelValue } from "../checks.ts";
import { HEAD_GROUP } from "../names.ts";
import { readServiceTemplate } from "../service-child.ts";
import { checkAuth } from "./auth.ts";
import { checkAutoscaler } from "./autoscaler.ts";
import { checkCollector } from "./collector.ts";
import { checkDrain } from "./drain.ts";
import { checkFaultTolerance } from "./fault-tolerance.ts";
import { type Group, type Groups, readGroups } from "./groups.ts";
import { MOST_GROUPS, MOST_WORKERS } from "./limits.ts";
import { checkNetworkPolicy } from "./network-policy.ts";
import { checkTls } from "./tls.ts";

/**
 * The groups of the cluster spec at field `at`. It throws an `InvalidSpec` for the first thing that is wrong.
 * `madeFor` is the kind of the RayJob or RayService that owns the cluster, if one does.
 */
export function readClusterSpec(spec: RayClusterSpec, at: string, annotations?: Labels, madeFor?: string): Groups {
  const { length } = spec.workerGroupSpecs ?? [];
  refuseIf(length > MOST_GROUPS, `${at}.workerGroupSpecs`, `has ${length} groups; the limit is ${MOST_GROUPS}`);
  const groups = readGroups(spec, at);
  for (const group of [groups.head, ...groups.workers]) checkGroup(group);
  checkWorkers(groups.workers);
  readServiceTemplate(spec.headGroupSpec.headService, `${at}.headGroupSpec.headService`);
  checkEnvelope(spec.headGroupSpec.headService, `${at}.headGroupSpec.headService`);
  checkAutoscaler(spec, groups, at);
  checkFaultTolerance(spec, groups.head, annotations, at);
  checkAuth(spec, at);
  checkTls(spec, groups, at);
  checkNetworkPolicy(spec, groups, at);
  checkCollector(spec, groups, at);
  checkRollingUpdate(spec, at);
  for (const group of groups.workers) checkDrain(group, annotations);
  if (!madeFor) return groups;

  const { upgradeStrategy, authOptions } = spec;
  const replacesPods = upgradeStrategy?.type === "Recreate" || upgradeStrategy?.rollingUpdate;
  refuseIf(replacesPods, `${at}.upgradeStrategy`, `cannot be set on the cluster of a ${madeFor}`);
  refuseIf(authOptions?.enableK8sTokenAuth, `${at}.authOptions.enableK8sTokenAuth`, `does not work in a ${madeFor}`);
  return groups;
}

function checkGroup({ field, template, spec: { rayStartParams = {}, resources = {}, labels = {} } }: Group): void {
  checkEnvelope(template, `${field}.template`);
  refuseIf("labels" in rayStartParams, `${field}.rayStartParams.labels`, `is not allowed; use ${field}.labels`);
  for (const name of Object.keys(rayStartParams))
    refuseIf(!/^[A-Za-z0-9][-\w.]*$/.test(name), `${field}.rayStartParams`, `"${name}" is not the name of a flag`);

  const clash = ["num-cpus", "num-gpus", "memory", "resources"].find((name) => name in rayStartParams);
  for (const [name, amount] of Object.entries(resources)) {
    refuseIf(clash, `${field}.rayStartParams.${clash}`, `cannot be set together with ${field}.resources`);
    const milli = parseMilli(amount) ?? -1n;
    refuseIf(milli < 0n, `${field}.resources.${name}`, `"${amount}" is not an amount such as 2 or 4Gi`);
  }
  for (const [key, value] of Object.entries(labels)) {
    refuseIf(!isLabelKey(key), `${field}.labels`, `"${key}" is not a valid label key`);
    refuseIf(!isLabelValue(value), `${field}.labels.${key}`, `"${value}" is not a valid label value`);
  }
}

function checkWorkers(groups: readonly Group[]): void {
  const names = new Set([HEAD_GROUP]);
  let pods = 0;
  for (const { name, field, worker, replicas, hosts } of groups) {
    if (!worker) continue;
    refuseIf(!name || !isLabelValue(name), `${field}.groupName`, `"${name}" is not a valid label value`);
    refuseIf(names.has(name), `${field}.groupName`, `another group is named "${name}"`);
    names.add(name);
    const { minReplicas, maxReplicas, numOfHosts } = worker;
    refuseIf(minReplicas < 0, `${field}.minReplicas`, `is ${minReplicas}, and must be 0 or more`);
    refuseIf(minReplicas > maxReplicas, `${field}.minReplicas`, `is ${minReplicas}, above maxReplicas ${maxReplicas}`);
    refuseIf(numOfHosts < 0 || numOfHosts > MOST_WORKERS, `${field}.numOfHosts`, `must be from 1 to ${MOST_WORKERS}`);
    pods += replicas * hosts;
    const size = minReplicas > worker.replicas ? "minReplicas" : "replicas";
    refuseIf(pods > MOST_WORKERS, `${field}.${size}`, `makes ${pods} worker pods; the limit is ${MOST_WORKERS}`);
  }
}

function checkRollingUpdate({ upgradeStrategy }: RayClusterSpec, at: string): void {
  const { type, rollingUpdate } = upgradeStrategy ?? {};
  const field = `${at}.upgradeStrategy.rollingUpdate`;
  refuseIf(rollingUpdate && type, field, `cannot be set together with type ${type}`);
  const given = rollingUpdate?.maxUnavailable ?? 1;
  const isValid = typeof given === "number" ? given >= 1 : /^([1-9]\d?|100)%$/.test(given);
  refuseIf(
    !isValid,
    `${field}.maxUnavailable`,
    `is ${JSON.stringify(given)}, and must be a number above 0 or a percentage such as "25%"`,
  );
}
