import { ignore, isForbidden, type Kube, type ListOptions } from "@remuda/core/kube";
import {
  bySweepIndex,
  GpuClaim,
  type Kind,
  type KubeObject,
  SWEEP,
  sweepOf,
  workloadKinds,
} from "@remuda/core/resources";
import { listAllowed, listObjects } from "../reading.ts";
import type { Watched } from "../watching.ts";
import { findKind, kindOf, label, labelOf, splitTarget } from "./kinds.ts";
import { isPlainWorkload, plainKinds, withPlainWorkloads } from "./plain.ts";

/** What a command acts on: one workload, the jobs of a sweep, or the workloads of one file. */
export interface Target {
  /** `trainjob/llama` or `sweep/rates`. */
  label: string;
  namespace: string;
  sweep: string | undefined;
  workloads: readonly KubeObject[];
}

/** Unless it is cached, a search by label may decode every workload of the namespace, which takes seconds for thousands. */
type Freshness = Pick<ListOptions, "cached">;

const LABEL_VALUE = /^[a-z0-9]([-a-z0-9_.]{0,61}[a-z0-9])?$/i;

export function targetOf(namespace: string, workloads: readonly KubeObject[], sweep?: string): Target {
  return { label: sweep ? label("sweep", sweep) : workloads.map(labelOf).join(", "), namespace, sweep, workloads };
}

/** The sweep that `sweep/NAME` names, or undefined for any other kind. */
export function sweepNamed(text: string): string | undefined {
  const [kind, name] = splitTarget(text);
  return /^sweeps?$/i.test(kind) ? name : undefined;
}

/** Finds `KIND/NAME`, `sweep/NAME`, or a bare name that only one workload or sweep has. It refuses a plain workload. */
export async function findTarget(kube: Kube, namespace: string, text: string): Promise<Target> {
  const target = await find(kube, namespace, text, { cached: false });
  if (!target.workloads.some(isPlainWorkload)) return target;
  throw new Error(`${target.label} is not of a kind that Remuda runs, so only ls and why take it; use kubectl`);
}

/** Like `findTarget`, but only to look at. It also finds a plain Job, Deployment or pod in a queue, and may be a moment behind. */
export function findAnyTarget(kube: Kube, namespace: string, text: string): Promise<Target> {
  return find(kube, namespace, text, { cached: true });
}

async function find(kube: Kube, namespace: string, text: string, freshness: Freshness): Promise<Target> {
  const [first, second] = splitTarget(text);
  if (!first || (text.includes("/") && !second)) {
    throw new Error(`"${text}" names no workload; write NAME or KIND/NAME, such as trainjob/llama`);
  }
  const sweep = sweepNamed(text);
  const kind = second && !sweep ? findKind(first, [...workloadKinds, ...plainKinds]) : undefined;
  const isPlain = kind && plainKinds.includes(kind);
  const name = second ?? first;
  const search = async (): Promise<(Target | undefined)[]> => {
    if (sweep) return [await findSweep(kube, namespace, sweep, freshness)];
    if (!kind) return findByName(kube, namespace, name, freshness);
    return isPlain ? findPlain(kube, [kind], namespace, name) : [await findWorkload(kube, kind, namespace, name)];
  };
  const found = (await search()).filter((each) => each !== undefined);
  const [only, other] = found;
  const absent = isPlain ? "neither waits for GPUs nor has booked any" : "not found";
  if (!only) throw new Error(`${kind ? label(kind.kind, name) : text} ${absent} in namespace ${namespace}`);
  if (other) throw new Error(`"${text}" is ambiguous; write ${found.map((each) => each.label).join(" or ")}`);
  return only;
}

/** Plain workloads count only where nothing else has the name. */
async function findByName(
  kube: Kube,
  namespace: string,
  name: string,
  freshness: Freshness,
): Promise<(Target | undefined)[]> {
  const workloads = await Promise.all(
    workloadKinds.map((kind) => findWorkload(kube, kind, namespace, name).catch(ignore(isForbidden))),
  );
  // Beside a workload, a sweep of the same name could only make it ambiguous.
  const cached = freshness.cached || workloads.some(Boolean);
  const found = [...workloads, await findSweep(kube, namespace, name, { cached })];
  if (found.some(Boolean)) return found;
  return (await findPlain(kube, plainKinds, namespace, name).catch(ignore(isForbidden))) ?? [];
}

async function findPlain(kube: Kube, kinds: readonly Kind[], namespace: string, name: string): Promise<Target[]> {
  return withPlainWorkloads(await listObjects(kube, GpuClaim, { namespace, cached: true }))
    .filter((each) => each.metadata.name === name && kinds.some(({ kind }) => kind === each.kind))
    .map((each) => targetOf(namespace, [each]));
}

async function findWorkload(kube: Kube, kind: Kind, namespace: string, name: string): Promise<Target | undefined> {
  // In a URL these would name the collection or its parent.
  if (name === "." || name === "..") return undefined;
  const workload = await kube.client(kind).get({ namespace, name });
  return workload && targetOf(namespace, [workload]);
}

export async function findSweep(
  kube: Kube,
  namespace: string,
  name: string,
  { cached }: Freshness = {},
): Promise<Target | undefined> {
  if (!LABEL_VALUE.test(name)) return undefined;
  const { objects } = await listAllowed(kube, workloadKinds, { namespace, labelSelector: `${SWEEP}=${name}`, cached });
  const jobs = objects.filter((each) => sweepOf(each) === name).sort(bySweepIndex);
  return jobs.length > 0 ? targetOf(namespace, jobs, name) : undefined;
}

/** What to watch to see each change of a target's workloads. */
export function watchesOf({ namespace, sweep, workloads }: Target): Watched[] {
  const [only, other] = workloads;
  const labelSelector = sweep && `${SWEEP}=${sweep}`;
  const fieldSelector = only && !other ? `metadata.name=${only.metadata.name}` : undefined;
  return [...new Set(workloads.map(kindOf))].map((kind) => ({ kind, namespace, labelSelector, fieldSelector }));
}

/** The present state of those of a target's workloads that still exist. A later namesake is not one of them. */
export function presentAmong(objects: readonly KubeObject[], { workloads }: Target): KubeObject[] {
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  return workloads.flatMap(({ metadata }) => byUid.get(metadata.uid) ?? []);
}
