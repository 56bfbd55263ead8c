import { isKind, type KubeObject, type Pod, RayJob } from "@remuda/core/resources";
import { DRIVER, isRank, type Replica, replicasOf } from "./pods.ts";

export interface LogFilter {
  /** A rank, or a replica's name such as `launcher-0`. */
  rank?: string | undefined;
  /** From 1. Each restart, of the workload or of a container in place, begins a new one. */
  attempt?: number | undefined;
  /** Only this many of each container's last lines. */
  tail?: number | undefined;
}

/** One run of one container, whose log a kubelet still has. */
export interface ContainerRun extends Replica {
  id: string;
  workload: string;
  attempt: number;
  restartCount: number;
  /** The container has been started again since. */
  previous: boolean;
  running: boolean;
}

export function runsOf(workload: KubeObject, pods: readonly Pod[], { rank, attempt }: LogFilter): ContainerRun[] {
  const replicas = replicasOf(workload, pods).filter((each) =>
    rank ? isRank(each, rank) : printsOutput(workload, each),
  );
  const runs = replicas.flatMap((replica) => {
    const { metadata, status } = replica.pod;
    const container = status?.containerStatuses?.find(({ name }) => name === replica.container);
    if (!container) return [];
    const { state, lastState, restartCount: latest } = container;
    const run = (restartCount: number): ContainerRun => ({
      ...replica,
      id: `${metadata.uid}/${replica.container}/${restartCount}`,
      workload: workload.metadata.name,
      attempt: replica.restarts + restartCount + 1,
      restartCount,
      previous: restartCount < latest,
      running: restartCount === latest && Boolean(state?.running),
    });
    // While a container waits to be started again, its last state is that of the run that `restartCount` numbers.
    if (!state?.running && !state?.terminated) return lastState?.terminated ? [run(latest)] : [];
    return lastState?.terminated && latest > 0 ? [run(latest - 1), run(latest)] : [run(latest)];
  });
  return runs.filter((each) => attempt === undefined || each.attempt === attempt);
}

/** Ray sends the output of all of a job's tasks to its driver. The nodes themselves print only how Ray started. */
function printsOutput(workload: KubeObject, { name }: Replica): boolean {
  return !isKind(RayJob, workload) || name === DRIVER;
}
