import { ask, type Bus, type GpuWhy, gpuWhy } from "@remuda/core/events";
import type { Kube } from "@remuda/core/kube";
import {
  controllerOf,
  Event,
  GANG,
  GpuClaim,
  isKind,
  Job,
  type Kind,
  type KubeObject,
  messageOf,
  Pod,
  type QueueView,
  workloadKinds,
} from "@remuda/core/resources";
import { podProblem } from "@remuda/core/workload";
import { queueViewOf } from "../queues/queues.ts";
import { listObjects, type Notify } from "../reading.ts";
import { type FailedAttempt, listAttempts } from "../workloads/attempts.ts";
import { claimsOfPlain } from "../workloads/plain.ts";

/** All that was found beneath one workload. */
export interface Evidence {
  /** The workloads and claims that it controls, at any depth. */
  children: KubeObject[];
  pods: Pod[];
  warnings: Event[];
  /** The end of the log of a container that failed, by pod name. */
  logs: Map<string, string[]>;
  /** The GPU service's live figures, by claim name. */
  queues: Map<string, GpuWhy>;
  view: QueueView | undefined;
  attempts: FailedAttempt[];
}

interface Sources {
  kube: Kube;
  /** Connects to NATS, for a user who has credentials for it. */
  bus?: (() => Promise<Bus>) | undefined;
  notify: Notify;
}

const LOG_LINES = 10;
const PODS_WITH_LOGS = 3;

/** What cannot be read is remarked on and left out, since a user may have few rights beside the workload's. */
export async function gather(sources: Sources, workload: KubeObject): Promise<Evidence> {
  const { kube, notify } = sources;
  const { namespace = "" } = workload.metadata;
  const list = <T extends KubeObject>(kind: Kind<T>, fieldSelector?: string): Promise<T[]> =>
    listObjects(kube, kind, { namespace, fieldSelector, cached: true }).catch((error: unknown) => {
      notify(`Could not read ${kind.plural}: ${messageOf(error)}`);
      return [];
    });
  // No workload controls one of its own kind.
  const otherKinds = workloadKinds.filter(({ kind }) => kind !== workload.kind);
  const [allPods, allWarnings, ...others] = await Promise.all([
    list(Pod),
    list(Event, "type=Warning"),
    ...[...otherKinds, GpuClaim, Job].map((kind: Kind) => list(kind)),
  ]);

  const family = familyOf(workload, [...others.flat(), ...allPods]);
  const claims = claimsOfPlain(workload, others.flat());
  const gangs = new Set<string | undefined>(claims.map(({ spec }) => spec.gang));
  for (const { metadata } of [...claims, ...allPods.filter((pod) => gangs.has(pod.metadata.labels?.[GANG]))])
    family.add(metadata.uid);
  const isFamily = ({ metadata }: KubeObject): boolean => family.has(metadata.uid);
  const children = others.flat().filter((each) => isFamily(each) && each.kind !== workload.kind && !isKind(Job, each));
  const pods = allPods.filter(isFamily);
  const [attempts, logs, queues, view] = await Promise.all([
    listAttempts(kube, workload),
    logTails(kube, pods),
    liveFigures(sources, children),
    queueViewOf(kube, namespace),
  ]);
  const warnings = allWarnings.filter(({ involvedObject }) => family.has(involvedObject.uid ?? ""));
  return { children, pods, warnings, logs, queues, view, attempts };
}

function familyOf(root: KubeObject, objects: readonly KubeObject[]): Set<string> {
  const family = new Set([root.metadata.uid]);
  for (let size = 0; size < family.size; ) {
    size = family.size;
    for (const object of objects) if (family.has(controllerOf(object)?.uid ?? "")) family.add(object.metadata.uid);
  }
  return family;
}

/** A caller that watches pods gathers again at every change. A log is read anew only once its own pod has changed. */
const tails = new WeakMap<Pod, string>();

async function logTails(kube: Kube, pods: readonly Pod[]): Promise<Evidence["logs"]> {
  const failures = pods.filter(podProblem).flatMap((pod) => {
    const containers = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
    const failed = containers.find(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.exitCode);
    return failed ? [{ pod, query: { container: failed.name, previous: Boolean(failed.state?.running) } }] : [];
  });
  const logs = failures.slice(0, PODS_WITH_LOGS).map(async ({ pod, query }): Promise<[string, string[]]> => {
    const path = `${kube.client(Pod).path(pod.metadata)}/log`;
    const request = { path, query: { ...query, tailLines: LOG_LINES, limitBytes: 8192 }, timeoutMs: 3000 };
    const text = tails.get(pod) ?? (await kube.transport.text({ method: "GET", ...request }).catch(() => ""));
    tails.set(pod, text);
    return [pod.metadata.name, text.split("\n").filter((line) => line.trim())];
  });
  return new Map(await Promise.all(logs));
}

async function liveFigures(
  { bus: connect, notify }: Sources,
  children: readonly KubeObject[],
): Promise<Evidence["queues"]> {
  const figures = new Map<string, GpuWhy>();
  const claims = children.filter((child) => isKind(GpuClaim, child));
  if (claims.length === 0 || !connect) return figures;
  try {
    const bus = await connect();
    for (const { namespace = "", name } of claims.map(({ metadata }) => metadata))
      figures.set(name, await ask(bus, gpuWhy, { namespace, name }));
  } catch (error) {
    notify(`No live figures from the GPU service: ${messageOf(error)}`);
  }
  return figures;
}
