import type { Child } from "@remuda/core/apply";
import type { Problem } from "@remuda/core/controller";
import {
  type Condition,
  isKind,
  type JobCounts,
  JobSet,
  type KubeObject,
  type LifecycleUpdate,
  type RunStatus,
} from "@remuda/core/resources";
import type { Layout } from "../template/outline.ts";
import type { VolumeClaim } from "./volume-claims.ts";

/** The status that the engine reads and writes. A TrainJob's is one as it stands. */
export interface RunState extends RunStatus {
  jobsStatus?: JobCounts[] | undefined;
  resumeTime?: string | undefined;
  conditions?: Condition[] | undefined;
}

/** A TrainJob or a JobSet, as the engine sees it. */
export interface Run extends KubeObject {
  spec: { suspend?: boolean | undefined; activeDeadlineSeconds?: number | undefined };
  status?: RunState | undefined;
}

/** What the engine wants in a run's status. Each kind writes it in its own fields and conditions. */
export interface Change extends Partial<LifecycleUpdate> {
  state: RunState;
  problem?: Problem | undefined;
  /** Set in the one change that restarts every Job. `rule` is absent if no rule matched. */
  restart?: { rule: string | undefined } | undefined;
}

/** A PodGroup, which should exist once the Jobs of these groups do. */
export interface PodGroup {
  groups: readonly string[];
  child: Child;
  priorityClassName?: string | undefined;
}

/** Everything that a run consists of, whatever state it is in. */
export interface Plan extends Layout {
  coordinator: string | undefined;
  claims: readonly VolumeClaim[];
  podGroups: readonly PodGroup[];
  /** What a framework needs beside pods. */
  files: readonly Child[];
  /** Things that are accepted although they do not do what the user may think. */
  warnings: readonly { reason: string; message: string }[];
}

/** Why no Job can be made now. With `retry`, it may clear without any change that a watch would report. */
export interface JobProblem extends Problem {
  retry?: boolean;
}

/**
 * Whether work that is done stays done when the run is suspended or preempted. A JobSet's Jobs may be independent of
 * each other, whereas a TrainJob's ranks must all start again.
 */
export function keepsProgress(run: Run): boolean {
  return isKind(JobSet, run);
}
