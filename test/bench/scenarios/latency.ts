import { pause } from "@remuda/core/kube";
import { Pod, RayCluster, RayJob } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { StandInRay } from "../../support/ray-stand-in.ts";
import { Arena, namespace, type Operator } from "../arena.ts";
import { percentile } from "../measure.ts";
import { clusterSpec, names, rayCluster } from "../workloads.ts";

const spread = (ms: number[]) => ({
  "median ms": percentile(ms, 0.5),
  "p99 ms": percentile(ms, 0.99),
  samples: ms.length,
});

/** From sending a RayCluster until a watch shows its head pod, one cluster at a time for as long as `more` says. */
async function headDelays(arena: Arena, more: (taken: number) => boolean, before?: () => Promise<unknown>) {
  const heads = await arena.timesOf(
    Pod,
    ({ metadata: { labels } }) => labels?.["ray.io/node-type"] === "head" && labels["ray.io/cluster"],
    true,
  );
  const one = async (name: string) => {
    const sent = performance.now();
    await arena.create(RayCluster, rayCluster(name));
    const seen = await waitFor(`the head of ${name}`, () => heads.get(name), { everyMs: 2, timeoutMs: 300_000 });
    await pause(150);
    return seen - sent;
  };
  for (const name of names("warm-up", 10)) await one(name);
  await before?.();
  const delays: number[] = [];
  while (more(delays.length)) delays.push(await one(`probe-${delays.length}`));
  return spread(delays);
}

export const idleLatency = (operator: Operator) =>
  Arena.with(operator, {}, (arena) => headDelays(arena, (taken) => taken < 100));

export const busyLatency = (operator: Operator) =>
  Arena.with(operator, {}, async (arena) => {
    const workers = await arena.timesOf(
      Pod,
      ({ metadata }) => metadata.labels?.["ray.io/cluster"] === "large" && metadata.name,
      true,
    );
    return headDelays(
      arena,
      () => workers.size <= 2000,
      () => arena.create(RayCluster, rayCluster("large", 2000)),
    );
  });

/** From the moment that a stand-in dashboard would report the end until the RayJob says so. */
export const jobEnd = (operator: Operator) =>
  Arena.with(operator, {}, async (arena) => {
    const ray = new StandInRay(arena.sandbox).in(namespace);
    const jobs = names("job", 20);
    const ended = await arena.timesOf(
      RayJob,
      ({ metadata, status }) => status?.jobStatus === "SUCCEEDED" && metadata.name,
    );
    for (const name of jobs) {
      await arena.create(RayJob, {
        metadata: { name },
        spec: { entrypoint: "train", submissionMode: "HTTPMode", rayClusterSpec: clusterSpec(1) },
      });
    }
    await waitFor("the submissions", () => ray.jobs.length === jobs.length);
    await pause(3000);
    const delays = ray.jobs.map(async ({ cluster, info }, i) => {
      await pause(i * 317);
      const at = performance.now();
      info.status = "SUCCEEDED";
      return (await waitFor("the end", () => ended.get(/^job-\d+/.exec(cluster)![0]))) - at;
    });
    return spread(await Promise.all(delays));
  });
