// `npm run bench -- --help`. docs/performance.md has the method and the current figures.

import { parseArgs } from "node:util";
import type { Operator } from "./arena.ts";
import { type Figures, percentile } from "./measure.ts";
import { floors } from "./operators/floor.ts";
import { kueueOver } from "./operators/kueue.ts";
import { kubeRay, trainerWithJobSet } from "./operators/peers.ts";
import { remuda, remudaServe } from "./operators/remuda.ts";
import { firstLine, longList } from "./scenarios/command.ts";
import { gangRace } from "./scenarios/gang-race.ts";
import { gpuQueue } from "./scenarios/gpu-queue.ts";
import { largeGang, sharingGang } from "./scenarios/large-gang.ts";
import { busyLatency, idleLatency, jobEnd } from "./scenarios/latency.ts";
import { longAnswers } from "./scenarios/long-answers.ts";
import { churn, idleMemory } from "./scenarios/memory.ts";
import { queuedJobs, webhookDelay } from "./scenarios/plain-jobs.ts";
import { rayRace, tenfoldRace, trainingRace } from "./scenarios/races.ts";
import { schedulerLoad } from "./scenarios/scheduler-load.ts";
import { unrelatedPods } from "./scenarios/unrelated-pods.ts";

const text = { type: "string" } as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { ...text, default: "3" },
    minutes: { ...text, default: "30" },
    kuberay: text,
    trainer: text,
    jobset: text,
    kueue: text,
    "kueue-source": text,
    manifests: text,
    only: text,
    json: { type: "boolean" },
    help: { type: "boolean" },
  },
});
const { kuberay, trainer, jobset, manifests } = values;
const rayPeers = kuberay ? [kubeRay(kuberay, manifests)] : [];
const trainingPeers = trainer && jobset && manifests ? [trainerWithJobSet({ trainer, jobset }, manifests)] : [];
const kueue = values.kueue && values["kueue-source"] && { binary: values.kueue, source: values["kueue-source"] };
const RAY = ["ray.io/raycluster"];
const WHOLE_STACK = [...RAY, "ray.io/rayjob", "batch/job", "jobset.x-k8s.io/jobset", "trainer.kubeflow.org/trainjob"];
const kueueAlone = kueue ? [kueueOver("Kueue, tuned", kueue, [], ["batch/job"])] : [];
const kueueOverRay =
  kueue && kuberay && manifests ? [kueueOver("Kueue over KubeRay, tuned", kueue, rayPeers, RAY)] : [];
const wholeStack =
  kueue && kuberay && trainingPeers.length > 0
    ? [kueueOver("KubeRay, Trainer, JobSet and Kueue", kueue, [...rayPeers, ...trainingPeers], WHOLE_STACK)]
    : [];
const everything = remuda("ray", "training", "gpu", "gc");

const SCENARIOS: Record<string, [measure: (operator: Operator) => Promise<Figures>, ...operators: Operator[]]> = {
  race: [rayRace, remuda("ray"), ...floors, ...rayPeers],
  training: [trainingRace, remuda("training"), ...trainingPeers],
  latency: [idleLatency, remuda("ray"), ...rayPeers],
  "busy-latency": [busyLatency, remuda("ray"), ...rayPeers],
  "job-end": [jobEnd, remuda("ray")],
  "long-answers": [longAnswers, remuda("ray")],
  "gpu-queue-small": [gpuQueue(200, 1000), remuda("training", "gpu")],
  "gpu-queue": [gpuQueue(1000, 5000), remuda("training", "gpu")],
  "gpu-queue-large": [gpuQueue(5000, 50_000), remuda("training", "gpu")],
  "scheduler-load": [schedulerLoad, remuda("gpu"), ...kueueAlone],
  "unrelated-pods": [unrelatedPods, everything],
  "queued-jobs": [queuedJobs, remuda("training")],
  webhook: [webhookDelay, remuda()],
  "gang-race": [gangRace, remuda("ray", "gpu"), ...kueueOverRay],
  "whole-stack": [gangRace, { ...remudaServe, name: "Remuda" }, ...wholeStack],
  "large-gang": [largeGang, remuda("ray", "gpu")],
  "sharing-gang": [sharingGang, remuda("ray", "gpu")],
  "long-list": [longList, { name: "Remuda", start: async () => [] }],
  "first-line": [firstLine, everything],
  tenfold: [tenfoldRace, remuda("ray")],
  idle: [idleMemory, everything, remudaServe, ...rayPeers, ...wholeStack],
  churn: [churn(Number(values.minutes)), everything],
};

const runs = Number(values.runs);
const misused =
  positionals.some((name) => !(name in SCENARIOS)) ||
  !(runs >= 1) ||
  (Boolean(values.kueue) && !kueue) ||
  (Boolean(trainer ?? jobset) && trainingPeers.length === 0);
if (values.help || misused) {
  console.error(`npm run bench -- [SCENARIO...] [--runs 3] [--minutes 30] [--only OPERATOR] [--json]
  [--kuberay BINARY] [--trainer BINARY --jobset BINARY] [--kueue BINARY --kueue-source CHECKOUT] [--manifests FOLDER]
Scenarios: ${Object.keys(SCENARIOS).join(", ")}. The default is race.
FOLDER holds the peers' CRDs and webhook configurations. Trainer needs it, and so does Kueue over KubeRay.`);
  process.exit(misused ? 2 : 0);
}

const results: Record<string, Record<string, Figures>> = {};
for (const scenario of positionals.length > 0 ? positionals : ["race"]) {
  const [measure, ...offered] = SCENARIOS[scenario]!;
  const operators = offered.filter(({ name }) => name.startsWith(values.only ?? ""));
  const all = new Map(operators.map(({ name }) => [name, [] as Figures[]]));
  // In turn, so that a slow period of the machine does not fall on one operator.
  for (let run = 1; run <= runs; run++) {
    for (const operator of operators) {
      const figures = await measure(operator);
      console.error(
        `${scenario}, run ${run}, ${operator.name}: ${JSON.stringify(figures, (_, each) => (typeof each === "number" ? rounded(each) : each))}`,
      );
      all.get(operator.name)!.push(figures);
    }
  }
  results[scenario] = Object.fromEntries([...all].map(([name, figures]) => [name, medians(figures)]));
  if (!values.json) report(scenario, results[scenario]);
}
if (values.json) console.log(JSON.stringify(results));
process.exit();

function rounded(value: number) {
  return Number(value.toFixed(value < 100 ? 2 : 0));
}

function medians(all: Figures[]): Figures {
  return Object.fromEntries(
    Object.keys(all[0]!).map((key) => [
      key,
      rounded(
        percentile(
          all.map((each) => each[key]!),
          0.5,
        ),
      ),
    ]),
  );
}

function report(scenario: string, { Remuda: ours, ...others }: Record<string, Figures>) {
  const ratios = Object.entries(others).map(([name, theirs]) => [
    `${name} ÷ Remuda`,
    Object.fromEntries(
      Object.keys(theirs)
        .filter((key) => ours?.[key])
        .map((key) => [key, rounded(theirs[key]! / ours![key]!)]),
    ),
  ]);
  console.log(`\n${scenario}, median of ${runs}`);
  console.table({ Remuda: ours, ...others, ...Object.fromEntries(ratios) });
}
