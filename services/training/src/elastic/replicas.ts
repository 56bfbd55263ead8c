import type { Problem } from "@remuda/core/controller";
import { type AITrainingJob, isDeleting, type Pod } from "@remuda/core/resources";
import { type NodeHealth, podProblem, startProblemOf } from "@remuda/core/workload";
import type { ElasticSettings } from "../settings.ts";
import { isMarked, replicaName } from "./names.ts";
import { recordOf } from "./record.ts";
import type { ReplicaSlot } from "./slots.ts";
import type { Role, Spec } from "./spec.ts";

export interface Failure extends Problem {
  /** `lost` is the failure of its node. */
  is: "failed" | "lost";
  /** Whether the role's policy asks for a restart, its limit aside. */
  restartable: boolean;
  /** In milliseconds since 1970, if known. */
  at?: number | undefined;
}

export type State = Failure | { is: "absent" | "pending" | "scheduled" | "running" | "succeeded" };

export interface Replica extends ReplicaSlot {
  state: State;
  /** What it becomes at `due`, unless something changes before. */
  upcoming?: { due: number; failure?: Failure | undefined } | undefined;
}

export interface ReplicaContext {
  job: AITrainingJob;
  spec: Spec;
  healthOf(node: string): NodeHealth;
  settings: ElasticSettings;
  now: Date;
}

type Finding = Pick<Replica, "state" | "upcoming">;

export function hasFailed(replica: Replica): replica is Replica & { state: Failure } {
  return replica.state.is === "failed" || replica.state.is === "lost";
}

export function isDone(replica: Replica): boolean {
  return replica.state.is === "succeeded" || hasFailed(replica);
}

export function restartsOnNodeFailure({ restartPolicy }: Role): boolean {
  return ["OnNodeFail", "OnNodeFailWithExitCode", "Always"].includes(restartPolicy);
}

/** When a node counts as failed, in milliseconds since 1970. */
export function failsAt(health: NodeHealth, { AITJ_NODE_GRACE_SECONDS }: ElasticSettings): number {
  if (health.is === "ready") return Infinity;
  return health.is === "unreachable" ? health.since.getTime() + AITJ_NODE_GRACE_SECONDS * 1000 : 0;
}

export function replicaAt(slot: ReplicaSlot, context: ReplicaContext): Replica {
  return { ...slot, ...examine(slot, context) };
}

function examine(slot: ReplicaSlot, context: ReplicaContext): Finding {
  const { pod, role } = slot;
  const recorded = recordedState(slot, context.job);
  if (!pod || recorded.is === "succeeded") return { state: recorded };

  // A pod that someone deletes exits because it was told to, which is neither success nor failure.
  const phase = isDeleting(pod) ? undefined : (pod.status?.phase ?? "Pending");
  if (phase === "Succeeded") return { state: { is: "succeeded" } };
  if (phase === "Failed") return { state: podFailure(pod, role, context.spec) };

  const node = nodeFailure(pod, role, context);
  if (node && node.due <= context.now.getTime()) return { state: node.failure };
  if (!phase) return { state: recorded, upcoming: node };
  if (phase !== "Pending") return { state: { is: "running" }, upcoming: node };
  if (!pod.spec.nodeName) return { state: { is: "pending" } };
  return node ? { state: { is: "scheduled" }, upcoming: node } : starting(pod, context);
}

function recordedState({ role, index }: ReplicaSlot, job: AITrainingJob): State {
  const { succeeded, failed, lost } = recordOf(job, role);
  const gone = (is: Failure["is"], reason: string, what: string): Failure => {
    return { is, reason, message: `pod ${replicaName(job, role, index)} ${what}`, restartable: false };
  };
  if (succeeded?.includes(index)) return { is: "succeeded" };
  if (failed?.includes(index)) return gone("failed", "PodFailed", "failed");
  return lost?.includes(index) ? gone("lost", "NodeFailed", "lost its node") : { is: "absent" };
}

function podFailure(pod: Pod, { restartPolicy }: Role, { restartingCodes }: Spec): Failure {
  const exits = (pod.status?.containerStatuses ?? []).filter(isMarked).flatMap(({ state }) => state?.terminated ?? []);
  const codesMatch = exits.length > 0 && exits.every(({ exitCode }) => restartingCodes.includes(exitCode));
  const times = exits.flatMap(({ finishedAt }) => (finishedAt ? Date.parse(finishedAt) : []));
  const byCode = restartPolicy === "ExitCode" || restartPolicy === "OnNodeFailWithExitCode";
  const restartable = byCode ? codesMatch : restartPolicy === "OnFailure" || restartPolicy === "Always";
  const { reason = "Error", message = `pod ${pod.metadata.name} failed` } = podProblem(pod) ?? {};
  return {
    is: "failed",
    reason: reason === "Error" || reason === "Failed" ? "PodFailed" : reason,
    message,
    restartable,
    at: times.length > 0 ? Math.min(...times) : undefined,
  };
}

function nodeFailure(pod: Pod, role: Role, context: ReplicaContext): { due: number; failure: Failure } | undefined {
  const { nodeName } = pod.spec;
  const health = nodeName ? context.healthOf(nodeName) : undefined;
  if (!health || health.is === "ready") return undefined;
  const detail = { gone: "is gone", "out-of-service": "is out of service", unreachable: "is not ready" }[health.is];
  const failure: Failure = {
    is: "lost",
    reason: "NodeFailed",
    message: `pod ${pod.metadata.name}: its node ${nodeName} ${detail}`,
    restartable: restartsOnNodeFailure(role),
    at: health.is === "unreachable" ? health.since.getTime() : undefined,
  };
  return { due: failsAt(health, context.settings), failure };
}

/** A pod on a node that cannot get its image or its configuration is restarted for a while, and may then fail. */
function starting(pod: Pod, { job, settings, now }: ReplicaContext): Finding {
  const state: State = { is: "scheduled" };
  const problem = startProblemOf(pod);
  const began = creatingSince(job);
  if (!problem || began === undefined) return { state };

  const failure = (restartable: boolean): Finding => ({
    state: { is: "failed", reason: problem.reason, message: problem.message, restartable },
  });
  const periodEnds = began + settings.AITJ_CREATING_RESTART_SECONDS * 1000;
  if (now.getTime() >= periodEnds) return settings.AITJ_CREATING_FAILS ? failure(false) : { state };
  const started = Date.parse(pod.status?.startTime ?? pod.metadata.creationTimestamp);
  const overdue = started + settings.AITJ_CREATING_POD_SECONDS * 1000;
  return now.getTime() >= overdue ? failure(true) : { state, upcoming: { due: Math.min(overdue, periodEnds) } };
}

/** When the job became Creating, unless it has run since. */
function creatingSince({ status }: AITrainingJob): number | undefined {
  const history = status?.conditions ?? [];
  const sinceRunning = history.slice(history.findLastIndex(({ type }) => type === "Running") + 1);
  const time = sinceRunning.find(({ type }) => type === "Creating")?.lastTransitionTime;
  return time ? Date.parse(time) : undefined;
}
