import { label } from "@remuda/client";
import { controllerOf, Job, type Manifest, Pod, TrainJob } from "@remuda/core/resources";
import type { Sandbox } from "@remuda/sandbox";

/** On an example: a pattern for the lines of its pods' logs that are its result. It fails if there is none. */
const SHOW_LOG = "sandbox.remuda.dev/show-log";

/** Undefined for an example that has no result to show. */
export async function resultLines(
  sandbox: Sandbox,
  example: Manifest,
  uid: string | undefined,
): Promise<string[] | undefined> {
  const pattern = example.metadata.annotations?.[SHOW_LOG];
  if (!pattern) return undefined;
  const pods = await podsOf(sandbox, uid);
  const logs = await Promise.all(pods.map(({ metadata }) => sandbox.podLog(metadata).catch(() => "")));
  return logs.flatMap((log) => log.split("\n")).filter((line) => new RegExp(pattern).test(line));
}

/** What each queued TrainJob has and waits for at this moment. */
export async function waitingLines(sandbox: Sandbox): Promise<string[]> {
  const { items } = await sandbox.kube.client(TrainJob).list();
  const lines = items
    .filter(({ status }) => status?.lifecycle?.phase === "Queued")
    .map(async ({ kind, metadata: { name, uid }, status }) => {
      const pods = await podsOf(sandbox, uid);
      return `${label(kind, name)} waits with ${pods.length} pods: ${status?.lifecycle?.message}`;
    });
  return Promise.all(lines);
}

/** A workload's own pods, and those of its Jobs. */
async function podsOf({ kube }: Sandbox, uid: string | undefined): Promise<Pod[]> {
  const [jobs, pods] = await Promise.all([kube.client(Job).list(), kube.client(Pod).list()]);
  const own = jobs.items.filter((job) => controllerOf(job)?.uid === uid);
  const owners = [uid, ...own.map(({ metadata }) => metadata.uid)];
  return pods.items.filter((pod) => owners.includes(controllerOf(pod)?.uid));
}
