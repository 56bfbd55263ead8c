// Stand-ins for the demo's programs: when their pods end, and what their logs say.
import { controllerOf, Node, type Pod } from "@remuda/core/resources";
import { exitedStatus, type Sandbox, type SimulatedLog } from "@remuda/sandbox";
import { behaviourOf } from "./jobs.ts";

const STEP_MS = 2000;
const RUN_MS = new Map(Object.entries({ finishes: 45_000, "runs-out-of-memory": 12_000, fails: 8000 }));
/** The other ranks fail for want of the one that failed first. */
const PEERS_LATER_MS = 1500;
const RAY_DASHBOARD_PORT = 8265;

const rankOf = ({ metadata }: Pod): number =>
  Number(metadata.annotations?.["batch.kubernetes.io/job-completion-index"] ?? 0);
const failsFirst = (pod: Pod): boolean => behaviourOf(pod) === "fails" || rankOf(pod) === 1;

function lastWords(pod: Pod): string[] {
  const [code, error] =
    behaviourOf(pod) === "fails"
      ? ['audio = batch["waveform"]', "KeyError: 'waveform'"]
      : failsFirst(pod)
        ? ["loss.backward()", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 9.50 GiB"]
        : ["dist.all_reduce(gradients)", "RuntimeError: Connection closed by peer"];
  return ["Traceback (most recent call last):", '  File "/simulated/train.py", line 88, in step', `    ${code}`, error];
}

function logOf(pod: Pod): SimulatedLog {
  const start = Date.parse(pod.status?.startTime ?? pod.metadata.creationTimestamp);
  const ended = pod.status?.containerStatuses?.[0]?.state?.terminated;
  const end = Date.parse(ended?.finishedAt ?? "") || Date.now();
  const isQuiet = behaviourOf(pod) === "idles";
  const steps = isQuiet ? 1 : 1 + Math.max(Math.floor((end - start) / STEP_MS), 0);
  const ending = ended?.exitCode === 1 ? lastWords(pod) : [];
  return {
    length: steps + ending.length,
    at(i) {
      if (i >= steps) return { time: end, text: ending[i - steps] ?? "" };
      const loss = 1.2 + 6 / Math.sqrt(i + 1) + 0.03 * Math.sin(7 * i + rankOf(pod));
      const text =
        i === 0 ? "This log is simulated. No code runs." : `step ${10 * i}  loss ${loss.toFixed(4)}  (simulated)`;
      return { time: start + i * STEP_MS, text };
    },
  };
}

/** Call it before any node is added. */
export async function simulatePrograms({ simulated: nodes, kube }: Sandbox): Promise<void> {
  await nodes.serveLogs(logOf);
  nodes.serve(RAY_DASHBOARD_PORT, () => (request, response) => {
    if (request.url !== "/") return void response.writeHead(404).end();
    response.setHeader("content-type", "text/plain").end("Ray's dashboard would be here. This cluster is simulated.\n");
  });
  nodes.pods.cache.listen((before, pod) => {
    if (pod?.status?.phase !== "Running" || before?.status?.phase === "Running") return;
    // HAMi's device plugin lets go of a node's lock once it has served a pod.
    if (pod.metadata.annotations?.["hami.io/bind-phase"]) {
      const unlock = { metadata: { annotations: { "hami.io/mutex.lock": null } } };
      kube
        .client(Node)
        .patch({ name: pod.spec.nodeName ?? "" }, unlock)
        .catch(() => undefined);
    }
    const runMs = controllerOf(pod)?.kind === "Job" && RUN_MS.get(behaviourOf(pod));
    if (!runMs) return;
    const code = behaviourOf(pod) === "finishes" ? 0 : 1;
    const exit = (): void => void nodes.report(pod, exitedStatus(pod, { code })).catch(() => undefined);
    setTimeout(exit, runMs + (code && !failsFirst(pod) ? PEERS_LATER_MS : 0)).unref();
  });
}
