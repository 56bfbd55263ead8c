// `npm run bench:replay -- --help`. docs/replay.md has the method and the current figures.

import { parseArgs } from "node:util";
import { messageOf } from "@remuda/core/resources";
import { figuresOf } from "./figures.ts";
import { replay } from "./replay.ts";
import { type QueueSpecs, readQueues, readTrace } from "./trace.ts";

const USAGE = `npm run bench:replay -- --jobs FILE --nodes N [--queues FILE] [--json]
  --jobs    CSV with the columns job, team, submit_seconds, duration_seconds and gpus, as \`remuda usage -o trace\` prints
  --nodes   how many nodes of 8 GPUs
  --queues  GpuQueues, named as the teams are. A team without one has no quota, and order: ShortestFirst`;
const MOST_NODES = 10_000;

try {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
  const { values } = parseArgs({ options: { jobs: text, nodes: text, queues: text, json: flag, help: flag } });
  if (values.help || !values.jobs) {
    console.error(USAGE);
    process.exit(values.help ? 0 : 2);
  }
  const nodes = Number(values.nodes);
  if (!Number.isInteger(nodes) || nodes < 1 || nodes > MOST_NODES)
    throw new Error(`--nodes must be a whole number from 1 to ${MOST_NODES}`);

  const trace = readTrace(values.jobs);
  const queues: QueueSpecs = values.queues ? readQueues(values.queues) : new Map();
  for (const { team } of trace) if (!queues.has(team)) queues.set(team, { order: "ShortestFirst" });
  const figures = figuresOf(replay(trace, nodes, queues), nodes);
  const { teams, estimates, ...overall } = figures;
  if (values.json) console.log(JSON.stringify(figures));
  else for (const table of [teams, { estimates }, overall]) console.table(table);
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exit(2);
}
