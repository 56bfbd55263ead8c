import { pause } from "@remuda/core/kube";
import { waitFor } from "@remuda/sandbox";
import { Arena } from "../arena.ts";
import { cpuSeconds, megabytes, seconds, sum, writesServed } from "../measure.ts";
import { type QueueOperator, remudaQueueing, type Sighting } from "../queueing.ts";
import { names } from "../workloads.ts";

// The figures of the baseline in Kueue's test/performance/scheduler. Each queue gets all three streams at once.
const [COHORTS, QUEUES_EACH, QUOTA] = [5, 6, 20];
const STREAMS = [
  { size: "small", count: 350, everyMs: 100, runsMs: 200, priority: 50, gpus: 1 },
  { size: "medium", count: 100, everyMs: 500, runsMs: 500, priority: 100, gpus: 5 },
  { size: "large", count: 50, everyMs: 1200, runsMs: 1000, priority: 200, gpus: 20 },
];

interface Progress {
  stream: (typeof STREAMS)[number];
  sent: number;
  /** Until its first admission. */
  waitedMs?: number;
  running?: NodeJS.Timeout | undefined;
  isDone?: boolean;
}

/** 15,000 workloads that have no pods pass through 30 queues. One that is preempted starts its time again. */
export const schedulerLoad = (operator: QueueOperator) =>
  Arena.with(operator, { nodes: [] }, async (arena) => {
    const { queueing = remudaQueueing } = operator;
    const teams = names("cohort", COHORTS).flatMap((cohort) =>
      names(`${cohort}-queue`, QUEUES_EACH).map((name) => ({ name, cohort, guaranteed: QUOTA })),
    );
    await queueing.createTeams(arena, teams, { quotaOnly: true, priorities: STREAMS.map(({ priority }) => priority) });
    await pause(2000);

    const all = new Map<string, Progress>();
    const counts = { finished: 0, preemptions: 0 };
    await queueing.follow(arena, ({ name, state, finish, acknowledge }: Sighting) => {
      const progress = all.get(name)!;
      if (progress.isDone) return;
      if (state === "admitted") {
        progress.waitedMs ??= performance.now() - progress.sent;
        progress.running ??= setTimeout(() => {
          progress.isDone = true;
          void finish().then(() => counts.finished++);
        }, progress.stream.runsMs);
        return;
      }
      if (progress.running) counts.preemptions++;
      clearTimeout(progress.running);
      progress.running = undefined;
      if (state === "evicted") void acknowledge();
    });

    async function send(namespace: string, stream: Progress["stream"]) {
      for (const name of names(`${namespace}-${stream.size}`, stream.count)) {
        await pause(stream.everyMs);
        all.set(name, { stream, sent: performance.now() });
        await queueing.submit(arena, { namespace, name, ...stream });
      }
    }
    const cpu = () => sum(arena.daemons.map(cpuSeconds));
    const before = { cpu: cpu(), writes: await writesServed(arena.sandbox.kube) };
    const took = await seconds(async () => {
      await Promise.all(teams.flatMap(({ name }) => STREAMS.map((stream) => send(name, stream))));
      await waitFor("all to finish", () => counts.finished === all.size, { timeoutMs: 1_800_000, everyMs: 100 });
    });

    const meanWaits = STREAMS.map((stream) => {
      const waits = [...all.values()].filter((each) => each.stream === stream).map(({ waitedMs }) => waitedMs!);
      return [`${stream.size}: mean wait s`, sum(waits) / waits.length / 1000];
    });
    return {
      seconds: took,
      ...Object.fromEntries(meanWaits),
      preemptions: counts.preemptions,
      "writes each": ((await writesServed(arena.sandbox.kube)) - before.writes) / all.size,
      "CPU s": cpu() - before.cpu,
      "peak MB": sum(arena.daemons.map((daemon) => megabytes(daemon, "VmHWM"))),
    };
  });
