import type { Kube } from "@remuda/core/kube";
import { attemptNumber, isFinished, type KubeObject, lifecycleOf, type Pod } from "@remuda/core/resources";
import { listPods } from "../logs/pods.ts";
import { type Watching, watchObjects } from "../watching.ts";
import { listAttempts } from "./attempts.ts";
import { type Summary, summaryOf } from "./summary.ts";
import { presentAmong, type Target, targetOf, watchesOf } from "./target.ts";

export function hasEnded(workload: KubeObject): boolean {
  return isFinished(lifecycleOf(workload));
}

/** Remembers how a target's workloads ended, since a time to live may delete one while others of its sweep run on. */
export class Progress {
  private readonly ended = new Map<string, KubeObject>();

  constructor(private readonly target: Target) {}

  /** The target's workloads that exist among `objects`, or were seen to end before they went. */
  update(objects: readonly KubeObject[]): KubeObject[] {
    const workloads = presentAmong([...this.ended.values(), ...objects], this.target);
    for (const each of workloads.filter(hasEnded)) this.ended.set(each.metadata.uid, each);
    return workloads;
  }
}

/** Waits until each workload has ended, is gone or is in `state`, and gives them. Undefined if the signal aborts first. */
export async function waitFor(
  kube: Kube,
  target: Target,
  state: string | undefined,
  watching: Watching,
): Promise<KubeObject[] | undefined> {
  const progress = new Progress(target);
  const reached = new Set<string>();
  for await (const objects of watchObjects(kube, watchesOf(target), watching)) {
    const workloads = progress.update(objects);
    for (const each of workloads) if (hasEnded(each) || summaryOf(each).state === state) reached.add(each.metadata.uid);
    if (workloads.every(({ metadata }) => reached.has(metadata.uid))) return workloads;
  }
  return undefined;
}

export interface Outcome {
  failed: Summary[];
  /** How many were deleted before they ended. */
  deleted: number;
  /** 0 if none failed or was deleted. For one failed workload, its program's exit code where a pod shows it. Otherwise 1. */
  exitCode: number;
}

export async function outcomeOf(kube: Kube, target: Target, last: readonly KubeObject[]): Promise<Outcome> {
  const failed = last.filter((each) => lifecycleOf(each)?.phase === "Failed");
  const deleted = target.workloads.length - last.length;
  const alone = target.workloads.length === 1 && failed.length === 1;
  const exitCode =
    failed.length + deleted === 0 ? 0 : (alone && failed[0] && (await exitCodeOf(kube, failed[0]).catch(() => 1))) || 1;
  return { failed: failed.map(summaryOf), deleted, exitCode };
}

async function exitCodeOf(kube: Kube, workload: KubeObject): Promise<number | undefined> {
  const last = (await listAttempts(kube, workload)).at(-1);
  const { exitCode = 0 } = last?.attempt === attemptNumber(lifecycleOf(workload)) ? last.failure : {};
  if (exitCode > 0 && exitCode < 256) return exitCode;
  return firstExitCode(await listPods(kube, targetOf(workload.metadata.namespace ?? "", [workload])));
}

/** That of the container that failed first. Pods that are being deleted were stopped because of it. */
function firstExitCode(pods: readonly Pod[]): number | undefined {
  const exits = pods
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .flatMap(({ status }) => status?.containerStatuses?.flatMap(({ state }) => state?.terminated ?? []) ?? [])
    .filter(({ exitCode }) => exitCode > 0 && exitCode < 256);
  return exits.sort((a, b) => (a.finishedAt ?? "").localeCompare(b.finishedAt ?? ""))[0]?.exitCode;
}
