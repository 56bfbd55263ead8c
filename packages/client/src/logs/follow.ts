import { setMaxListeners } from "node:events";
import { type Kube, scoped } from "@remuda/core/kube";
import { isKind, type Kind, type KubeObject, Pod, QueueView } from "@remuda/core/resources";
import { type Watching, watchObjects } from "../watching.ts";
import { type Target, targetOf, watchesOf } from "../workloads/target.ts";
import { hasEnded, Progress } from "../workloads/wait.ts";
import { followLog, type LogLine } from "./container-log.ts";
import { listPods, podSelectors } from "./pods.ts";
import { MOST_LOGS } from "./read.ts";
import { type ContainerRun, type LogFilter, runsOf } from "./runs.ts";

export interface Follower extends Watching {
  /** A promise holds back the next line of that log. */
  line(line: LogLine): void | Promise<void>;
  /** Called after each change of the workloads, their pods or their queue. */
  state(workloads: readonly KubeObject[], queue: QueueView | undefined): void;
}

function only<T extends KubeObject>(kind: Kind<T>, objects: readonly KubeObject[]): T[] {
  return objects.filter((each): each is T => isKind(kind, each));
}

/**
 * Gives the follower each line as it is written, through waits in the queue and restarts, until every workload has
 * ended or is gone. It resolves to their last states, or to undefined if the signal aborts first.
 */
export function followLogs(
  kube: Kube,
  target: Target,
  filter: LogFilter,
  follower: Follower,
): Promise<KubeObject[] | undefined> {
  const { namespace } = target;
  const watched = [
    ...watchesOf(target),
    ...podSelectors(target).map((labelSelector) => ({ kind: Pod, namespace, labelSelector })),
    { kind: QueueView, namespace, optional: true },
  ];
  return scoped(follower.signal, async (signal, fail) => {
    const logs = new OpenLogs(kube, { ...follower, signal }, fail);
    const progress = new Progress(target);
    let isFirst = true;
    for await (const objects of watchObjects(kube, watched, { signal, notify: follower.notify })) {
      const workloads = progress.update(objects);
      const isOver = workloads.every(hasEnded);
      // The watch of pods may be behind that of the workloads.
      const pods = isOver ? await listPods(kube, targetOf(namespace, workloads)) : only(Pod, objects);
      follower.state(workloads, only(QueueView, objects)[0]);
      for (const run of workloads.flatMap((each) => runsOf(each, pods, filter))) {
        if (isFirst && run.previous && filter.attempt === undefined) logs.skip(run);
        else logs.open(run, isFirst ? filter.tail : undefined);
      }
      isFirst = false;
      if (!isOver) continue;
      await logs.finish();
      if (!signal.aborted) return workloads;
    }
    if (!follower.signal.aborted) throw signal.reason;
    return undefined;
  });
}

/** Reads each run's log once. Past `MOST_LOGS`, a log waits for another to end. */
class OpenLogs {
  private readonly known = new Set<string>();
  private readonly reading = new Set<Promise<void>>();
  private readonly waiting: (() => Promise<void>)[] = [];
  private readonly finishing = new AbortController();
  private hasWarned = false;

  constructor(
    private readonly kube: Kube,
    private readonly follower: Follower,
    private readonly fail: (error: unknown) => void,
  ) {
    setMaxListeners(0, this.finishing.signal);
    follower.signal.addEventListener("abort", () => this.finishing.abort());
  }

  skip({ id }: ContainerRun): void {
    this.known.add(id);
  }

  open(run: ContainerRun, tail: number | undefined): void {
    if (this.known.has(run.id)) return;
    this.known.add(run.id);
    const { signal, notify } = this.follower;
    this.waiting.push(async () => {
      for await (const line of followLog(this.kube, run, { tail, finish: this.finishing.signal, signal, notify })) {
        await this.follower.line(line);
      }
    });
    if (this.reading.size < MOST_LOGS) return this.readNext();
    if (!this.hasWarned) notify(`Only ${MOST_LOGS} logs are followed at once. The others are printed as those end.`);
    this.hasWarned = true;
  }

  /** Reads what each log has so far, and follows none any further. */
  async finish(): Promise<void> {
    this.finishing.abort();
    while (this.reading.size > 0) await Promise.all(this.reading);
  }

  private readNext(): void {
    const read = this.waiting
      .shift()?.()
      .catch(this.fail)
      .finally(() => {
        if (read) this.reading.delete(read);
        this.readNext();
      });
    if (read) this.reading.add(read);
  }
}
