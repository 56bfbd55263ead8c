import { type Assignment, idleMilli, idleOn, type NodeInfo } from "../../../services/gpu/src/ledger/node-info.ts";
import type { Score } from "../../../services/gpu/src/placement/fit.ts";
import { CARD, type Task, type TraceNode } from "./trace.ts";

const cpuOf = ({ requests }: Assignment) => requests.find(([name]) => name === "cpu")?.[1] ?? 0;

/** The node that is left with the least CPU and GPU, each against the largest node's, and there the fullest card. */
export function bestFit(nodes: readonly TraceNode[]): Score {
  const cpu = Math.max(...nodes.map((node) => node.cpu_milli));
  const gpu = CARD * Math.max(...nodes.map((node) => node.gpu));
  return ({ node, portions }) =>
    (node.free.cpu ?? 0) / cpu + idleOn(node) / gpu + (portions[0] ? idleMilli(portions[0].card) / 1e9 : 0);
}

/** The commonest classes of the whole trace that cover 95% of it. FGD is waitReason these in advance. */
function typicalClasses(tasks: readonly Task[]) {
  const classes = new Map<string, Task & { weight: number }>();
  for (const task of tasks) {
    const key = [task.cpu, task.milli, task.count, task.models].join();
    classes.set(key, { ...task, weight: (classes.get(key)?.weight ?? 0) + 1 });
  }
  const ranked = [...classes.values()].sort(
    (a, b) => b.weight - a.weight || b.cpu - a.cpu || b.milli - a.milli || b.count - a.count,
  );
  let covered = 0;
  const typical = ranked.filter(({ weight }) => covered < 0.95 * tasks.length && (covered += weight));
  return typical.map(({ cpu, count, milli, models, weight }) => ({
    cpu,
    count,
    milli,
    models,
    weight: weight / covered,
  }));
}

/** Fragmentation gradient descent (Weng et al., USENIX ATC 2023), with the rounding of scores that its figures rest on. */
export function fgd(tasks: readonly Task[]): Score {
  const classes = typicalClasses(tasks);
  const known = new Map<string, number>();
  const fragmentation = ({ labels: { model = "" } }: NodeInfo, cpu: number, idle: number[]) => {
    const key = `${model} ${cpu} ${idle.join()}`;
    let sum = known.get(key);
    if (sum !== undefined) return sum;
    sum = 0;
    for (const each of classes) {
      const fits =
        each.count > 0 &&
        each.cpu <= cpu &&
        each.models?.includes(model) !== false &&
        idle.filter((milli) => milli >= each.milli).length >= each.count;
      for (const milli of idle) if (!fits || milli < each.milli) sum += each.weight * milli;
    }
    if (known.size > 500_000) known.clear();
    known.set(key, sum);
    return sum;
  };
  return (assignment) => {
    const { node, portions } = assignment;
    const cpu = node.free.cpu ?? 0;
    const before = fragmentation(
      node,
      cpu,
      node.cards.map((card) => idleMilli(card)),
    );
    const after = fragmentation(
      node,
      cpu - cpuOf(assignment),
      node.cards.map((card) =>
        idleMilli(
          card,
          portions.find((request) => request.card === card),
        ),
      ),
    );
    return -Math.floor(100 / (1 + Math.exp((after - before) / CARD)));
  };
}
