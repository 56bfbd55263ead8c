import type { NodeInfo } from "../../../services/gpu/src/ledger/node-info.ts";
import type { Demand } from "../../../services/gpu/src/placement/demand.ts";
import type { Score } from "../../../services/gpu/src/placement/fit.ts";
import { anyNodeOf, placeGang } from "../../../services/gpu/src/placement/gang.ts";
import { CARD, type Task, type TraceNode, toNodeInfo } from "./trace.ts";

/** How far past the cluster's capacity tasks keep arriving, in percent. */
const OVERLOAD = 130;

/** Gives the score for each task as it arrives. */
export type Contestant = (demand: Demand, nodes: readonly NodeInfo[]) => Score;

/** Mulberry32. */
function generator(seed: number) {
  let state = seed;
  return (below: number) => {
    state = (state + 0x6d2b79f5) | 0;
    let t = Math.imul(state ^ (state >>> 15), 1 | state);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return Math.floor((((t ^ (t >>> 14)) >>> 0) / 2 ** 32) * below);
  };
}
type Random = ReturnType<typeof generator>;

function shuffled<T>(items: readonly T[], random: Random) {
  const all = [...items];
  for (let i = all.length - 1; i > 0; i--) {
    const j = random(i + 1);
    [all[i], all[j]] = [all[j]!, all[i]!];
  }
  return all;
}

const milliOf = ({ count, milli }: Task) => count * milli;

/** The trace shuffled, and then grown by copies or thinned until it asks for 130% of the cards. */
function arrivals(tasks: readonly Task[], capacity: number, random: Random) {
  const sorted = tasks.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const all = shuffled(sorted, random);
  const most = (capacity * OVERLOAD) / 100;
  let total = all.reduce((sum, task) => sum + milliOf(task), 0);
  if (total === 0 || capacity === 0)
    throw new Error("the trace needs both nodes with GPUs and tasks that ask for them");
  if (total > most) {
    while (total > most) total -= milliOf(all.splice(random(all.length), 1)[0]!);
    return all;
  }
  for (let copy = sorted[random(sorted.length)]!; total + copy.milli <= most; copy = sorted[random(sorted.length)]!) {
    all.push(copy);
    total += milliOf(copy);
  }
  return all;
}

export const mean = (values: readonly number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** One seed of the protocol of Weng et al.: tasks arrive one by one, none leaves, and one that does not fit is skipped. */
export function runSeed(
  traceNodes: readonly TraceNode[],
  tasks: readonly Task[],
  seed: number,
  contestant: Contestant,
) {
  const random = generator(seed);
  const capacity = CARD * traceNodes.reduce((sum, { gpu }) => sum + gpu, 0);
  const queue = arrivals(tasks, capacity, random);
  const nodes = shuffled(traceNodes, random).map(toNodeInfo);

  const room = anyNodeOf({ nodes, namespaceLabels: () => undefined, hasAntiAffinity: false });
  const points: { arrived: number; allocated: number }[] = [];
  const milliseconds: number[] = [];
  /** Unlike the clock, this does not count the time in which other processes ran. */
  const cpuMilliseconds: number[] = [];
  let firstUnplaced: number | undefined;
  let [arrived, allocated] = [0, 0];
  for (const task of queue) {
    const { demand } = task;
    const [cpu, start] = [process.cpuUsage(), performance.now()];
    const { placed } = placeGang(room, [{ group: "", demand, count: 1 }], contestant(demand, nodes));
    milliseconds.push(performance.now() - start);
    const { user, system } = process.cpuUsage(cpu);
    cpuMilliseconds.push((user + system) / 1000);
    arrived += milliOf(task);
    if (placed) allocated += milliOf(task);
    else firstUnplaced ??= (100 * allocated) / capacity;
    points.push({ arrived: Math.round((100 * arrived) / capacity), allocated: (100 * allocated) / capacity });
  }
  const overfull = nodes.find(
    ({ free, cards }) => Object.values(free).some((left) => left < 0) || cards.some(({ usedMiB }) => usedMiB > CARD),
  );
  if (overfull) throw new Error(`${overfull.name} is overbooked`);

  // In a small cluster one task may step over a whole percent.
  const at = (percent: number) => {
    const nearest = points.findLast((point) => point.arrived <= percent) ?? points[0]!;
    return mean(points.filter((point) => point.arrived === nearest.arrived).map((point) => point.allocated));
  };
  return {
    atFull: at(100),
    atOverload: at(OVERLOAD),
    atFirstRefusal: firstUnplaced ?? at(OVERLOAD),
    milliseconds,
    cpuMilliseconds,
  };
}
