import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "@remuda/core/resources";
import { Packing } from "../../../services/gpu/src/placement/scores/packing.ts";
import { bestFit, fgd } from "./baselines.ts";
import { type Contestant, mean, runSeed } from "./protocol.ts";
import { readNodes, readTasks } from "./trace.ts";

const USAGE = "usage: npm run bench:packing -- --nodes FILE --tasks FILE [--seeds 10] [--no-baselines] [--json]";
const FIRST_SEED = 42;

/** The service's policy. It starts each seed knowing nothing, and sees each task only as it arrives. */
function remuda(): Contestant {
  const packing = new Packing();
  return (demand, hosts) => {
    packing.observe(demand);
    return packing.scoreFor(hosts);
  };
}

const p99 = (values: number[]) => Float64Array.from(values).sort()[Math.floor(values.length * 0.99)]!;

function main() {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
  const { values } = parseArgs({
    options: { nodes: text, tasks: text, seeds: text, json: flag, "no-baselines": flag },
  });
  const seeds = Number(values.seeds ?? 10);
  if (!values.nodes || !values.tasks || !Number.isInteger(seeds) || seeds < 1) throw new Error(USAGE);
  const given = (file: string) => resolve(process.env.INIT_CWD ?? ".", file);
  const [nodes, tasks] = [readNodes(given(values.nodes)), readTasks(given(values.tasks))];

  const measure = (name: string, enter: () => Contestant) => {
    const runs = Array.from({ length: seeds }, (_, i) => runSeed(nodes, tasks, FIRST_SEED + i, enter()));
    const overload = runs.map((run) => run.atOverload);
    const round = (value: number) => Math.round(value * 1000) / 1000;
    const result = {
      allocatedPercent: round(mean(overload)),
      placementP99Ms: round(p99(runs.flatMap((run) => run.milliseconds))),
      placementCpuP99Ms: round(p99(runs.flatMap((run) => run.cpuMilliseconds))),
      allocatedPercentAtFullLoad: round(mean(runs.map((run) => run.atFull))),
      allocatedPercentAtFirstRefusal: round(mean(runs.map((run) => run.atFirstRefusal))),
      range: [round(Math.min(...overload)), round(Math.max(...overload))],
    };
    const { allocatedPercent, range, allocatedPercentAtFullLoad, placementP99Ms } = result;
    console.log(
      `${name.padEnd(9)} ${allocatedPercent}% at 130% load (${range.join(" to ")}), ${allocatedPercentAtFullLoad}% at 100%, first refusal at ${result.allocatedPercentAtFirstRefusal}%, p99 ${placementP99Ms} ms`,
    );
    return result;
  };
  const ours = measure("Remuda", remuda);
  const [best, descent] = [bestFit(nodes), fgd(tasks)];
  const baselines = values["no-baselines"]
    ? undefined
    : { bestFit: measure("Best fit", () => () => best), fgd: measure("FGD", () => () => descent) };
  if (values.json) console.log(JSON.stringify({ ...ours, seeds, nodes: nodes.length, baselines }));
}

try {
  main();
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
