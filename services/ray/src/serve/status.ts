import type { Problem } from "@remuda/core/controller";
import {
  type Condition,
  type ConditionUpdate,
  findCondition,
  isTrue,
  type LifecycleUpdate,
  type RayCluster,
  type RayService,
  type RayServiceStatus,
  removeCondition,
  type ServeStatus,
  sameJson,
  setConditions,
  timestamp,
} from "@remuda/core/resources";
import type { StatusUpdate } from "@remuda/core/workload";
import { copyOfStatus } from "../cluster/status.ts";
import { clusterProblem, isQueued, queuePlaceOf } from "../owned-cluster.ts";
import { applicationProblem, type ServeReport } from "./applications.ts";
import type { ServeConfig } from "./config.ts";
import type { Share } from "./incremental/shares.ts";

const READY = "Ready";
const UPGRADING = "UpgradeInProgress";
export const SUSPENDING = "Suspending";
const SUSPENDED = "Suspended";
const ROLLING_BACK = "RollbackInProgress";
const TIMED_OUT = "InitializingTimeout";

/** One of the service's two clusters. */
export interface ServeCluster {
  name: string;
  cluster: RayCluster | undefined;
  /** The Serve config that it should have. */
  config?: ServeConfig | undefined;
  report: ServeReport | undefined;
  /** Under the incremental strategy. */
  share?: Share | undefined;
}

export interface ServeFindings {
  active: ServeCluster | undefined;
  pending: ServeCluster | undefined;
  endpoints: number;
  /** An invalid spec, or a child that was refused. */
  problem?: Problem | undefined;
  gatewayProblem?: Problem | undefined;
  isRollback?: boolean | undefined;
}

export function storedServeStatus({ status }: RayService, name: string | undefined): ServeStatus | undefined {
  if (!name) return undefined;
  return [status?.activeServiceStatus, status?.pendingServiceStatus].find((side) => side?.rayClusterName === name);
}

export function serviceStatus(service: RayService, found: ServeFindings, now: Date): StatusUpdate<RayService> {
  const { active, pending, endpoints } = found;
  const problem =
    found.problem ?? problemAt(service, pending) ?? problemAt(service, active) ?? (active && found.gatewayProblem);
  const ready = readiness(service, found, problem);
  const upgrading = active && pending && progressOf(pending, found);
  const main = active ?? pending;
  const before = service.status?.lifecycle;
  const runs = ready.status || (active && before?.phase === "Running");

  const fields = {
    activeServiceStatus: serveStatus(service, active),
    pendingServiceStatus: serveStatus(service, pending),
    numServeEndpoints: endpoints,
    serviceStatus: ready.status ? "Running" : undefined,
    conditions: conditionsOf(service, found, ready, now),
  };
  return {
    phase: isQueued(main?.cluster) ? "Queued" : runs ? "Running" : "Pending",
    ...(problem ?? (ready.status ? upgrading : { reason: ready.reason, message: ready.message })),
    ...(main?.cluster
      ? queuePlaceOf(main.cluster, storedServeStatus(service, main.name)?.rayClusterStatus)
      : { queue: before?.queue, gpus: undefined }),
    ...(active && pending && { gpus: gpusOf(active) + gpusOf(pending) }),
    status: (lifecycle) => stamped(service, now, { ...fields, lifecycle }),
  };
}

function progressOf({ name, share }: ServeCluster, { isRollback }: ServeFindings): Problem {
  const message = share
    ? `RayCluster ${name} has ${share.traffic}% of the requests, at ${share.capacity}% of its capacity`
    : `preparing RayCluster ${name}`;
  return { reason: isRollback ? "RollingBack" : "Upgrading", message };
}

function readiness({ status }: RayService, found: ServeFindings, problem: Problem | undefined): ConditionUpdate {
  if (found.endpoints > 0) return { type: READY, status: true, reason: "NonZeroServeEndpoints" };
  const earlier = findCondition(status?.conditions, READY);
  const hasServed =
    earlier?.status === "True" ||
    earlier?.reason === "ZeroServeEndpoints" ||
    (earlier?.reason === "ValidationFailed" && found.active);
  const waiting = hasServed
    ? { reason: "ZeroServeEndpoints", message: "no pod is ready to take requests" }
    : { reason: "Initializing", message: "waiting for its applications to run" };
  const reason = found.problem?.reason === "ValidationFailed" ? "ValidationFailed" : waiting.reason;
  return { type: READY, status: false, reason, message: problem?.message ?? waiting.message };
}

function conditionsOf(service: RayService, found: ServeFindings, ready: ConditionUpdate, now: Date): Condition[] {
  const { active, pending } = found;
  const before = service.status?.conditions;
  const upgrading = active !== undefined && pending !== undefined;
  const reason = upgrading ? "BothActivePendingClustersExist" : active ? "NoPendingCluster" : "NoActiveCluster";
  const updates = [ready, { type: UPGRADING, status: upgrading, reason }];
  if (isTrue(before, SUSPENDED)) updates.push({ type: SUSPENDED, status: false, reason: "RayServiceResumed" });
  // The initializing timeout runs from this condition's transition time, so a new start must move it.
  const restarts = ready.reason === "Initializing" && findCondition(before, READY)?.reason !== "Initializing";
  if (found.isRollback) updates.push({ type: ROLLING_BACK, status: true, reason: "DesiredClusterSpecChanged" });
  const conditions = setConditions(restarts ? removeCondition(before, READY) : before, updates, now);
  return found.isRollback ? conditions : removeCondition(conditions, ROLLING_BACK);
}

function gpusOf({ cluster }: ServeCluster): number {
  return cluster?.status?.lifecycle?.gpus ?? 0;
}

function problemAt(service: RayService, side: ServeCluster | undefined): Problem | undefined {
  if (!side) return undefined;
  return (
    clusterProblem(side.cluster) ??
    side.report?.problem ??
    applicationProblem(serveStatus(service, side)?.applicationStatuses)
  );
}

function serveStatus(service: RayService, side: ServeCluster | undefined): ServeStatus | undefined {
  if (!side) return undefined;
  const { name, cluster, config, report, share } = side;
  const stored = cluster && storedServeStatus(service, name);
  const applications = report?.applications ?? stored?.applicationStatuses ?? {};
  const serveConfigHash = report?.accepted ?? stored?.serveConfigHash;
  return {
    rayClusterName: name,
    rayClusterStatus: cluster && copyOfStatus(cluster),
    applicationStatuses: Object.keys(applications).length > 0 ? applications : undefined,
    serveConfigHash,
    serveConfigV2: config && config.hash === serveConfigHash ? config.text : stored?.serveConfigV2,
    targetCapacity: share?.capacity,
    trafficRoutedPercent: share?.traffic,
    lastTrafficMigratedTime: share?.movedAt,
  };
}

export function isSuspending({ spec, status }: RayService): boolean {
  return spec.suspend === true || isTrue(status?.conditions, SUSPENDING);
}

export function suspendedStatus(service: RayService, hasChildren: boolean, now: Date): StatusUpdate<RayService> {
  const begun = isTrue(service.status?.conditions, SUSPENDING);
  const reason = hasChildren ? (begun ? "SuspendInProgress" : "SuspendRequested") : "SuspendComplete";
  const detail = hasChildren ? { reason: "Suspending", message: "removing its clusters" } : {};
  return stopped(service, { phase: "Suspended", ...detail }, now, [
    { type: READY, status: false, reason },
    { type: SUSPENDING, status: hasChildren, reason },
    { type: SUSPENDED, status: !hasChildren, reason },
    { type: UPGRADING, status: false, reason },
    { type: ROLLING_BACK, status: false, reason },
  ]);
}

export function hasTimedOut({ status }: RayService): boolean {
  return findCondition(status?.conditions, READY)?.reason === TIMED_OUT;
}

/** When a service that has never served is given up, in epoch milliseconds. */
export function timeoutOf({ status }: RayService, seconds: number | undefined): number | undefined {
  const ready = findCondition(status?.conditions, READY);
  if (!seconds || ready?.reason !== "Initializing") return undefined;
  return Date.parse(ready.lastTransitionTime) + seconds * 1000;
}

export function timedOutStatus(service: RayService, now: Date): StatusUpdate<RayService> {
  const said = findCondition(service.status?.conditions, READY)?.message;
  const message = hasTimedOut(service) ? said : `it did not start within ray.io/initializing-timeout: ${said}`;
  return stopped(service, { phase: "Failed", reason: TIMED_OUT, message }, now, [
    { type: READY, status: false, reason: TIMED_OUT, message },
    { type: UPGRADING, status: false, reason: "NoActiveCluster" },
  ]);
}

function stopped(
  service: RayService,
  update: LifecycleUpdate,
  now: Date,
  updates: ConditionUpdate[],
): StatusUpdate<RayService> {
  const conditions = setConditions(service.status?.conditions, updates, now);
  return {
    ...update,
    queue: undefined,
    gpus: undefined,
    status: (lifecycle) => stamped(service, now, { numServeEndpoints: 0, conditions, lifecycle }),
  };
}

/** Moves `lastUpdateTime` only if something else has changed. */
function stamped({ metadata, status: before }: RayService, now: Date, status: RayServiceStatus): RayServiceStatus {
  const after = { ...status, observedGeneration: metadata.generation, lastUpdateTime: before?.lastUpdateTime };
  return sameJson(before, after) ? after : { ...after, lastUpdateTime: timestamp(now) };
}
