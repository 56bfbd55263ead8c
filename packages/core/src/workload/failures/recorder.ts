import { LRUCache } from "lru-cache";
import type { SharedControllers } from "../../controller/index.ts";
import { ApiError, type Client, isAlreadyExists, isTransient } from "../../kube/index.ts";
import {
  AttemptRecord,
  attemptNumber,
  type FirstFailure,
  type KubeObject,
  type Lifecycle,
  NODE_FAILURE,
  type NodeFailure,
  type Pod,
  type Ref,
  sameJson,
  submitterOf,
  timestamp,
  WORKLOAD_UID,
} from "../../resources/index.ts";
import { claimRefOf } from "../booking.ts";
import { asksForGpus } from "../gangs.ts";
import { replicasOf } from "../replicas.ts";
import { TIME_LIMIT_EXCEEDED } from "../terms.ts";
import { queueDisruptionOf } from "./disruption.ts";
import { type AttemptEnding, type Findings, investigate } from "./investigate.ts";
import { readTail } from "./log-tail.ts";
import { symptomOf } from "./symptoms.ts";

/** A workload's present attempt. */
export interface AttemptView {
  /** Whose attempt it is: for the cluster of a RayJob, the RayJob. */
  workload: KubeObject;
  /** Its `status.lifecycle`. */
  lifecycle: Lifecycle | undefined;
  pods: readonly Pod[];
  ending?: AttemptEnding | undefined;
}

/** The first attempts show what went wrong at first, and the last ones what still does. */
const KEPT_ATTEMPTS = { first: 3, last: 7 };
/** A workload that failed longer ago than this is not looked into, as after an upgrade. */
const JUST_FAILED_MS = 600_000;

interface Known {
  record: AttemptRecord | undefined;
  findings: Findings | undefined;
  /** The symptoms and endings that have been looked into. */
  examined: Set<string>;
}

/**
 * Keeps an AttemptRecord for each attempt that fails or is interrupted. Call it before any pod is deleted, since a
 * pod's log goes with it. A service needs `pods/log`: get, and `attemptrecords`: get, create, update, delete.
 */
export class FailureRecorder {
  private readonly records: Client<AttemptRecord>;
  private readonly known = new LRUCache<string, Known>({ max: 2000, maxSize: 2 ** 23, sizeCalculation: sizeOf });

  constructor(private readonly controllers: SharedControllers) {
    this.records = controllers.kube.client(AttemptRecord);
  }

  /** Gives the attempt's first failure, if it has had one. While no pod shows any, it makes no request. */
  async record(view: AttemptView, now: Date): Promise<FirstFailure | undefined> {
    const { workload, lifecycle, pods } = view;
    const hasFailed = lifecycle?.phase === "Failed";
    if (lifecycle?.phase === "Succeeded" || (hasFailed && now.getTime() - Date.parse(lifecycle.since) > JUST_FAILED_MS))
      return undefined;

    // 1. Look for anything new.
    const ref = recordRef(workload, attemptNumber(lifecycle));
    const key = `${workload.metadata.uid} ${ref.name}`;
    const ending = view.ending ?? (hasFailed ? finalEnding(lifecycle) : stoppedByQueue(pods));
    const examined = this.known.get(key)?.examined ?? new Set<string>();
    const symptoms = pods.flatMap((pod) => symptomOf(pod) ?? []).filter(({ id }) => !examined.has(id));
    const isNewEnding = ending !== undefined && !examined.has(ending.cause);
    if (symptoms.length === 0 && !isNewEnding) return this.known.get(key)?.findings?.failure;

    // 2. Find the first failure among that and what was found before.
    const stored = this.known.get(key) ?? (await this.read(ref));
    // To a new process every ending is news. One that is recorded keeps its time and pod, which the lifecycle lacks.
    const { cause } = stored.findings?.failure ?? {};
    const isRecorded = hasFailed && !this.known.has(key) && cause === ending?.cause && cause !== "Program";
    const findings = isRecorded
      ? stored.findings
      : await investigate({
          replicas: replicasOf(workload, pods),
          symptoms,
          ending,
          earlier: stored.findings,
          readLog: (pod, source) => readTail(this.controllers.kube, pod, source),
          now,
        });

    // 3. Store it.
    this.known.delete(key);
    const isNews = findings && !sameJson(findings, stored.findings);
    const record = isNews ? await this.write(view, stored.record, findings, now) : stored.record;
    const ids = [...examined, ...symptoms.map(({ id }) => id), ...(ending ? [ending.cause] : [])];
    this.known.set(key, { record, findings, examined: new Set(ids) });
    return findings?.failure;
  }

  private async read(ref: Ref): Promise<Known> {
    const record = await this.records.get(ref).catch((error: unknown) => this.giveUp(error));
    const findings = record && { failure: record.spec.failure, logs: record.spec.logs };
    return { record, findings, examined: new Set() };
  }

  private async write(
    view: AttemptView,
    stored: AttemptRecord | undefined,
    findings: Findings,
    now: Date,
  ): Promise<AttemptRecord | undefined> {
    const {
      apiVersion,
      kind,
      metadata: { name, uid },
    } = view.workload;
    const attempt = attemptNumber(view.lifecycle);
    const blamed = nodeFailureOf(view, findings.failure);
    const metadata = {
      ...recordRef(view.workload, attempt),
      labels: { [WORKLOAD_UID]: uid },
      annotations: blamed && { [NODE_FAILURE]: JSON.stringify(blamed) },
      ownerReferences: [{ apiVersion, kind, name, uid }],
    };
    const spec = { workload: { kind, name }, attempt, recorded: stored?.spec.recorded ?? timestamp(now), ...findings };
    try {
      if (stored) return await this.records.update({ ...stored, metadata: { ...stored.metadata, ...metadata }, spec });
      const created = await this.records.create({ metadata, spec });
      if (attempt > KEPT_ATTEMPTS.first + KEPT_ATTEMPTS.last) await this.prune(view.workload);
      return created;
    } catch (error) {
      return this.giveUp(error);
    }
  }

  private async prune({ metadata: { namespace, uid } }: KubeObject): Promise<void> {
    const { items } = await this.records.list({
      namespace,
      labelSelector: `${WORKLOAD_UID}=${uid}`,
      metadataOnly: true,
    });
    const attemptOf = ({ metadata }: KubeObject): number => Number(metadata.name.split("-").at(-1));
    const oldestFirst = items.sort((a, b) => attemptOf(a) - attemptOf(b));
    for (const { metadata } of oldestFirst.slice(KEPT_ATTEMPTS.first, -KEPT_ATTEMPTS.last))
      await this.records.delete(metadata);
  }

  /** An outage is waited out, with the pods left as they are. A missing CRD, right or quota must not hold up a restart. */
  private giveUp(error: unknown): undefined {
    if (isAlreadyExists(error)) throw new ApiError(409, "Conflict", error.message);
    if (isTransient(error)) throw error;
    this.controllers.options.log.warn({ err: error }, "could not keep an AttemptRecord");
  }
}

function recordRef(workload: KubeObject, attempt: number): Ref {
  const { namespace, name } = claimRefOf(workload);
  return { namespace, name: `${name}-${attempt}` };
}

function sizeOf({ findings, examined }: Known): number {
  return 100 * (examined.size + 1) + JSON.stringify(findings ?? null).length;
}

function stoppedByQueue(pods: readonly Pod[]): AttemptEnding | undefined {
  for (const pod of pods) {
    const disruption = queueDisruptionOf(pod);
    if (disruption) return disruption;
  }
  return undefined;
}

/** For a workload that has failed, perhaps with no pod to show for it. */
function finalEnding({ reason = "", message = "" }: Lifecycle): AttemptEnding {
  const isLate = reason === TIME_LIMIT_EXCEEDED || reason.endsWith("DeadlineExceeded");
  return { cause: isLate ? "TimeLimit" : reason === "NodeFailed" ? "NodeLost" : "Program", message };
}

/** The node of a failure, unless its cause clears the node. A driver's failure may come from a task on any node. */
export function suspectNodeOf(failure: FirstFailure | undefined): string | undefined {
  const { cause, secondary, rank, replica, node } = failure ?? {};
  const isDriver = replica === "driver" && rank === undefined;
  return !secondary && !isDriver && (cause === "Program" || cause === "Hardware" || cause === "NodeLost")
    ? node
    : undefined;
}

function nodeFailureOf({ workload, pods }: AttemptView, failure: FirstFailure): NodeFailure | undefined {
  const node = suspectNodeOf(failure);
  const nodes = new Set(pods.filter(asksForGpus).map(({ spec }) => spec.nodeName));
  if (!node || !nodes.has(node)) return undefined;
  const { namespace = "", name } = workload.metadata;
  const user = submitterOf(workload)?.slice(0, 512) ?? namespace;
  return {
    node,
    nodes: nodes.size,
    rank: failure.rank,
    workload: `${namespace}/${workload.kind.toLowerCase()}/${name}`,
    user,
    cause: failure.cause,
  };
}
