import { type Bus, type RemudaEvent, subscribe } from "@remuda/core/events";
import { scoped } from "@remuda/core/kube";
import { controllerOf, Job, type Manifest, Pod, workloadKinds } from "@remuda/core/resources";
import { projectFile, readManifests } from "@remuda/sandbox";
import { label } from "../kinds.ts";
import { eventLine } from "../output/event-line.ts";
import { paint, plain } from "../output/text.ts";
import type { LocalCluster } from "./local-cluster.ts";
import type { Stage } from "./stage.ts";

/** On an example: a pattern for the lines of its pods' logs that are its result. It fails if there is none. */
const SHOW_LOG = "sandbox.remuda.dev/show-log";
const TTL = "remuda.dev/ttl-after-finished";
const PATIENCE_MS = 5 * 60_000;

/** Submits examples/*.yaml, prints their events until each has ended, and gives those that did not succeed. */
export async function runExamples({ signal, say }: Stage, cluster: LocalCluster, bus: Bus): Promise<string[]> {
  const manifests = readManifests(projectFile("examples"));
  const open = new Map(
    manifests
      .filter(({ kind }) => workloadKinds.some((each) => each.kind === kind))
      .map((manifest) => [label(String(manifest.kind), manifest.metadata.name), manifest]),
  );
  const names = new Set(open.keys());
  const failures: string[] = [];
  const seen = new Set<string>();

  async function follow({ id, data }: RemudaEvent, line: string): Promise<void> {
    const name = label(data.kind, data.name);
    if (!names.has(name) || seen.has(id)) return;
    seen.add(id);
    say(line);
    const example = open.get(name);
    if (!example) return;
    const wrong =
      data.type === "failed" || (data.type === "succeeded" && !(await showResult(cluster, example, data.uid, say)));
    if (wrong) failures.push(name);
    if (wrong || data.type === (example.metadata.annotations?.[TTL] ? "collected" : "succeeded")) open.delete(name);
  }

  say("Submitting the examples");
  await cluster.sandbox.apply(manifests);
  await scoped(signal, async (following, done) => {
    const deadline = setTimeout(done, PATIENCE_MS);
    await subscribe(bus, { since: new Date(0), signal: following }, async (event) => {
      await follow(event, eventLine(event, false));
      if (open.size === 0) done();
    });
    clearTimeout(deadline);
  });
  signal.throwIfAborted();

  failures.push(...open.keys());
  say(
    failures.length > 0
      ? paint("red", `Did not succeed: ${failures.join(", ")}`)
      : paint("green", `All ${names.size} examples succeeded`),
  );
  return failures;
}

async function showResult(
  cluster: LocalCluster,
  example: Manifest,
  uid: string | undefined,
  say: Stage["say"],
): Promise<boolean> {
  const pattern = example.metadata.annotations?.[SHOW_LOG];
  if (!pattern || cluster.simulated) return true;
  const { sandbox } = cluster;
  const namespace = example.metadata.namespace ?? "default";
  const [jobs, pods] = await Promise.all([
    sandbox.kube.client(Job).list({ namespace }),
    sandbox.kube.client(Pod).list({ namespace }),
  ]);
  const owners = [
    uid,
    ...jobs.items.filter((job) => controllerOf(job)?.uid === uid).map(({ metadata }) => metadata.uid),
  ];
  const own = pods.items.filter((pod) => owners.includes(controllerOf(pod)?.uid));
  const logs = await Promise.all(own.map(({ metadata }) => sandbox.podLog(metadata).catch(() => "")));
  const lines = logs.flatMap((log) => log.split("\n")).filter((line) => new RegExp(pattern).test(line));
  for (const line of lines) say(`  | ${plain(line)}`);
  return lines.length > 0;
}
