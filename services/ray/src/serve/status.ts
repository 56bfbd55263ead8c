import type { Problem } from "@remuda/core/controller";
import {
  advance,
  type Condition,
  findCondition,
  isTrue,
  type RayCluster,
  type RayService,
  type RayServiceStatus,
  removeCondition,
  type ServeStatus,
  type Standing,
  sameJson,
  setCondition,
  timestamp,
  type Verdict,
} from "@remuda/core/resources";
import { copyOfStatus } from "../cluster/status.ts";
import { bookingOf, isQueued, troubleOf } from "../owned-cluster.ts";
import { applicationTrouble, type ServeReport } from "./applications.ts";

const READY = "Ready";
const UPGRADING = "UpgradeInProgress";
export const SUSPENDING = "Suspending";
const SUSPENDED = "Suspended";
const TIMED_OUT = "InitializingTimeout";

/** One of the service's two clusters. */
export interface Side {
  name: string;
  cluster: RayCluster | undefined;
  report: ServeReport | undefined;
}

export interface Findings {
  active: Side | undefined;
  pending: Side | undefined;
  endpoints: number;
  /** An invalid spec, or a child that was refused. */
  obstacle?: Problem | undefined;
}

export function storedSide({ status }: RayService, name: string): ServeStatus | undefined {
  return [status?.activeServiceStatus, status?.pendingServiceStatus].find((side) => side?.rayClusterName === name);
}

export function serviceStatus(
  service: RayService,
  { active, pending, endpoints, obstacle }: Findings,
  now: Date,
): RayServiceStatus {
  const before = service.status ?? {};
  const ready = endpoints > 0;
  const trouble = obstacle ?? troubleAt(service, pending) ?? troubleAt(service, active);
  const earlier = findCondition(before.conditions, READY);
  const hasServed =
    earlier?.status === "True" ||
    earlier?.reason === "ZeroServeEndpoints" ||
    (earlier?.reason === "ValidationFailed" && active);
  const unready =
    obstacle?.reason === "ValidationFailed" ? obstacle.reason : hasServed ? "ZeroServeEndpoints" : "Initializing";
  const awaited = hasServed ? "no pod is ready to take requests" : "waiting for its applications to run";
  const readiness: Verdict = ready
    ? { type: READY, status: true, reason: "NonZeroServeEndpoints" }
    : { type: READY, status: false, reason: unready, message: trouble?.message ?? awaited };
  const upgrading = active !== undefined && pending !== undefined;

  // The initializing timeout runs from this condition's transition time, so a new start must move it.
  const restarts = readiness.reason === "Initializing" && earlier?.reason !== "Initializing";
  const conditions = withVerdicts(restarts ? removeCondition(before.conditions, READY) : before.conditions, now, [
    readiness,
    {
      type: UPGRADING,
      status: upgrading,
      reason: upgrading ? "BothActivePendingClustersExist" : active ? "NoPendingCluster" : "NoActiveCluster",
    },
    ...(isTrue(before.conditions, SUSPENDED) ? [{ type: SUSPENDED, status: false, reason: "RayServiceResumed" }] : []),
  ]);

  const main = active ?? pending;
  const upgrade = upgrading ? { reason: "Upgrading", message: `preparing RayCluster ${pending.name}` } : undefined;
  const standing: Standing = {
    phase: isQueued(main?.cluster)
      ? "Queued"
      : ready || (active && before.lifecycle?.phase === "Running")
        ? "Running"
        : "Pending",
    ...(trouble ?? (ready ? upgrade : { reason: unready, message: awaited })),
    ...(main?.cluster
      ? bookingOf(main.cluster, storedSide(service, main.name)?.rayClusterStatus)
      : { queue: before.lifecycle?.queue }),
    ...(upgrading && { gpus: gpusOf(active) + gpusOf(pending) }),
  };
  return stamped(service, now, {
    activeServiceStatus: sideStatus(service, active),
    pendingServiceStatus: sideStatus(service, pending),
    numServeEndpoints: endpoints,
    serviceStatus: ready ? "Running" : undefined,
    conditions,
    lifecycle: advance(before.lifecycle, standing, now),
  });
}

function gpusOf({ cluster }: Side): number {
  return cluster?.status?.lifecycle?.gpus ?? 0;
}

function troubleAt(service: RayService, side: Side | undefined): Problem | undefined {
  if (!side) return undefined;
  return (
    troubleOf(side.cluster) ??
    side.report?.problem ??
    applicationTrouble(sideStatus(service, side)?.applicationStatuses)
  );
}

function sideStatus(service: RayService, side: Side | undefined): ServeStatus | undefined {
  if (!side) return undefined;
  const { name, cluster, report } = side;
  const stored = cluster && storedSide(service, name);
  const applications = report?.applications ?? stored?.applicationStatuses ?? {};
  return {
    rayClusterName: name,
    rayClusterStatus: cluster && copyOfStatus(cluster),
    applicationStatuses: Object.keys(applications).length > 0 ? applications : undefined,
    serveConfigHash: report?.accepted ?? stored?.serveConfigHash,
  };
}

export function isSuspending({ spec, status }: RayService): boolean {
  return spec.suspend === true || isTrue(status?.conditions, SUSPENDING);
}

export function suspendedStatus(service: RayService, hasChildren: boolean, now: Date): RayServiceStatus {
  const begun = isTrue(service.status?.conditions, SUSPENDING);
  const reason = hasChildren ? (begun ? "SuspendInProgress" : "SuspendRequested") : "SuspendComplete";
  const words = hasChildren ? { reason: "Suspending", message: "removing its clusters" } : {};
  return stopped(service, { phase: "Suspended", ...words }, now, [
    { type: READY, status: false, reason },
    { type: SUSPENDING, status: hasChildren, reason },
    { type: SUSPENDED, status: !hasChildren, reason },
  ]);
}

export function hasTimedOut({ status }: RayService): boolean {
  return findCondition(status?.conditions, READY)?.reason === TIMED_OUT;
}

/** When a service that has never served is given up, in epoch milliseconds. */
export function timeoutOf({ status }: RayService, seconds: number | undefined): number | undefined {
  const ready = findCondition(status?.conditions, READY);
  return seconds && ready?.reason === "Initializing"
    ? Date.parse(ready.lastTransitionTime) + seconds * 1000
    : undefined;
}

export function timedOutStatus(service: RayService, now: Date): RayServiceStatus {
  const said = findCondition(service.status?.conditions, READY)?.message;
  const message = hasTimedOut(service) ? said : `it did not start within ray.io/initializing-timeout: ${said}`;
  return stopped(service, { phase: "Failed", reason: TIMED_OUT, message }, now, [
    { type: READY, status: false, reason: TIMED_OUT, message },
  ]);
}

function stopped(service: RayService, standing: Standing, now: Date, verdicts: readonly Verdict[]): RayServiceStatus {
  const { conditions, lifecycle } = service.status ?? {};
  return stamped(service, now, {
    numServeEndpoints: 0,
    conditions: withVerdicts(conditions, now, [
      ...verdicts,
      { type: UPGRADING, status: false, reason: "NoActiveCluster" },
    ]),
    lifecycle: advance(lifecycle, standing, now),
  });
}

function withVerdicts(
  conditions: readonly Condition[] | undefined,
  now: Date,
  verdicts: readonly Verdict[],
): Condition[] {
  return verdicts.reduce((all, verdict) => setCondition(all, verdict, now), [...(conditions ?? [])]);
}

function stamped({ metadata, status: before }: RayService, now: Date, status: RayServiceStatus): RayServiceStatus {
  const after = { ...status, observedGeneration: metadata.generation, lastUpdateTime: before?.lastUpdateTime };
  return sameJson(before, after) ? after : { ...after, lastUpdateTime: timestamp(now) };
}
