import { pause } from "@remuda/core/kube";
import { RayCluster, RayJob } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { StandInRay } from "../../support/ray.ts";
import { Arena, namespace, type Operator } from "../arena.ts";
import { megabytes } from "../measure.ts";
import { clusterSpec } from "../workloads.ts";

/** The stand-in for Ray answers about each of 40 running jobs with 15 MiB. Meanwhile another job runs, and then they end. */
export const longAnswers = (operator: Operator) =>
  Arena.with(operator, {}, async (arena) => {
    const ray = new StandInRay(arena.sandbox).in(namespace);
    const ended = await arena.timesOf(
      RayJob,
      ({ metadata, status }) => status?.jobDeploymentStatus === "Complete" && metadata.name,
    );
    const submit = (name: string, entrypoint: string) =>
      arena.create(RayJob, {
        metadata: { name },
        spec: { entrypoint, submissionMode: "HTTPMode", clusterSelector: { "ray.io/cluster": "shared" } },
      });
    await arena.create(RayCluster, { metadata: { name: "shared" }, spec: clusterSpec(1) });
    for (let i = 0; i < 40; i++) await submit(`long-${i}`, "train");
    await waitFor("the submissions", () => ray.jobs.length === 40);
    const message = "x".repeat(15 * 2 ** 20);
    for (const { info } of ray.jobs) info.message = message;
    await pause(30_000);

    const submitted = performance.now();
    await submit("other", "exit 0");
    const other = (await waitFor("the other job", () => ended.get("other"))) - submitted;
    const finished = performance.now();
    ray.finish("SUCCEEDED", message);
    await waitFor("all to end", () => ended.size === 41, { timeoutMs: 180_000 });
    return {
      "peak MB": megabytes(arena.daemons.find(({ name }) => name.startsWith("ray"))!, "VmHWM"),
      "another job, s": other / 1000,
      "the 40 ends, s": (performance.now() - finished) / 1000,
    };
  });
