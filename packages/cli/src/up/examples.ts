import { label } from "@remuda/client";
import { type Bus, type RemudaEvent, subscribe } from "@remuda/core/events";
import { scoped } from "@remuda/core/kube";
import { lifecycleOf, type Manifest, workloadKinds } from "@remuda/core/resources";
import { projectFile, readManifests, type Sandbox, waitFor } from "@remuda/sandbox";
import { eventLine } from "../output/event-line.ts";
import { paint, plain } from "../output/text.ts";
import { resultLines, waitingLines } from "./evidence.ts";
import type { LocalCluster } from "./local-cluster.ts";
import { forRealCards } from "./real-cards.ts";
import type { Stage } from "./stage.ts";

const TTL = "remuda.dev/ttl-after-finished";
/** How long the examples may go without an event. It is long so that a busy machine makes them slower, and does not fail them. */
const PATIENCE_MS = 20 * 60_000;

/** Submits examples/*.yaml, prints their events until each has ended, and gives those that did not succeed. */
export async function runExamples({ signal, say }: Stage, cluster: LocalCluster, bus: Bus): Promise<string[]> {
  const { realCards } = cluster;
  const written = readManifests(projectFile("examples"));
  const manifests = realCards > 0 ? written.map((example) => forRealCards(example, realCards)) : written;
  const open = new Map(
    manifests
      .filter(({ kind }) => workloadKinds.some((each) => each.kind === kind))
      .map((manifest) => [label(String(manifest.kind), manifest.metadata.name), manifest]),
  );
  const names = new Set(open.keys());
  const failures: string[] = [];
  const seen = new Set<string>();
  const quote = (text: string): void => say(`    | ${plain(text)}`);

  async function follow(event: RemudaEvent): Promise<void> {
    const { id, data } = event;
    const name = label(data.kind, data.name);
    if (!names.has(name) || seen.has(id)) return;
    seen.add(id);
    say(eventLine(event, false));
    const example = open.get(name);
    if (!example) return;
    if (data.type === "running" && data.queue) for (const text of await waitingLines(cluster.sandbox)) quote(text);
    const result =
      data.type === "succeeded" && !cluster.simulated && (await resultLines(cluster.sandbox, example, data.uid));
    for (const text of result || []) quote(text);
    const wrong = data.type === "failed" || (result && result.length === 0);
    if (wrong) failures.push(name);
    if (wrong || data.type === (example.metadata.annotations?.[TTL] ? "collected" : "succeeded")) open.delete(name);
  }

  say("Submitting the examples");
  await submitInOrder(cluster.sandbox, manifests, signal);
  await scoped(signal, async (following, done) => {
    const deadline = setTimeout(done, PATIENCE_MS);
    await subscribe(bus, { since: new Date(0), signal: following }, async (event) => {
      deadline.refresh();
      await follow(event);
      if (open.size === 0) done();
    });
    clearTimeout(deadline);
  });
  signal.throwIfAborted();

  failures.push(...open.keys());
  if (failures.length > 0) say(paint("red", `Did not succeed: ${failures.join(", ")}`));
  else say(paint("green", `All ${names.size} examples succeeded`));
  return failures;
}

/** Workloads that arrive together may enter a queue in either order, so each waits until the one before has a status. */
async function submitInOrder(sandbox: Sandbox, manifests: readonly Manifest[], signal: AbortSignal): Promise<void> {
  for (const manifest of manifests) {
    await sandbox.apply(manifest);
    const kind = workloadKinds.find((each) => each.kind === manifest.kind);
    if (!kind) continue;
    const { namespace = "default", name } = manifest.metadata;
    const summary = async (): Promise<unknown> => lifecycleOf(await sandbox.kube.client(kind).get({ namespace, name }));
    await waitFor(`${label(kind.kind, name)} to get a status`, summary, { signal, timeoutMs: PATIENCE_MS });
  }
}
