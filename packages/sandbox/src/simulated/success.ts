import { controllerOf, type Pod } from "@remuda/core/resources";
import type { SimulatedNodes } from "./simulated-nodes.ts";

const RUN_MS = 3000;
const DASHBOARD_PORT = 8265;

/**
 * A stand-in for work: every pod but Ray's own succeeds after a moment, and so does a Ray job when its submitter has.
 * It makes up no log and no result.
 */
export function simulateSuccess(nodes: SimulatedNodes): void {
  const isRunning = (pod: Pod | undefined): boolean => pod?.status?.phase === "Running";
  nodes.pods.cache.listen((before, pod) => {
    if (!pod || isRunning(before) || !isRunning(pod) || controllerOf(pod)?.kind === "RayCluster") return;
    setTimeout(() => void nodes.exit(pod.metadata, 0).catch(() => undefined), RUN_MS).unref();
  });

  nodes.serve(DASHBOARD_PORT, ({ metadata: head }) => (request, response) => {
    const submitter = nodes.pods.cache.list({ namespace: head.namespace }).find((pod) => {
      const job = controllerOf(pod);
      return job?.kind === "Job" && head.name.startsWith(`${job.name}-`);
    });
    if (!submitter) return void response.writeHead(404).end();
    const status = submitter.status?.phase === "Succeeded" ? "SUCCEEDED" : "RUNNING";
    response.end(
      JSON.stringify({ submission_id: request.url?.split("/").at(-1), status, message: "simulated; no code ran" }),
    );
  });
}
