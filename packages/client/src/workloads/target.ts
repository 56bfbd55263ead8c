import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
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
import { plainKinds, withPlainWorkloads } from "./plain.ts";

/** What a command acts on: one workload, the jobs of a sweep, or the workloads of one file. */
export interface Target {
  /** `trainjob/llama` or `sweep/rates`. */
  label: string;
  namespace: string;
  sweep: string | undefined;
  workloads: readonly KubeObject[];
}

const LABEL_VALUE = /^[a-z0-9]([-a-z0-9_.]{0,61}[a-z0-9])?$/i;

export function targetOf(namespace: string, workloads: readonly KubeObject[], sweep?: string): Target {
  return { label: sweep ? label("sweep", sweep) : workloads.map(labelOf).join(", "), namespace, sweep, workloads };
}

/** The sweep that `sweep/NAME` names, or undefined for any other kind. */
export function sweepNamed(text: string): string | undefined {
  const [kind, name] = splitTarget(text);
  return /^sweeps?$/i.test(kind) ? name : undefined;
}

/** Finds `KIND/NAME`, `sweep/NAME`, or a bare name that only one workload or sweep has. */
export async function findTarget(kube: Kube, namespace: string, text: string): Promise<Target> {
  const [first, second] = splitTarget(text);
  if (!first || (text.includes("/") && !second)) {
    throw new Error(`"${text}" names no workload; write NAME or KIND/NAME, such as trainjob/llama`);
  }
  const sweep = sweepNamed(text);
  const kind = second && !sweep ? findKind(first, workloadKinds) : undefined;
  const searches = sweep
    ? [findSweep(kube, namespace, sweep)]
    : kind && second
      ? [findWorkload(kube, kind, namespace, second)]
      : [
          ...workloadKinds.map((each) => findWorkload(kube, each, namespace, first).catch(ignore(isForbidden))),
          findSweep(kube, namespace, first),
        ];
  const found = (await Promise.all(searches)).filter((each) => each !== undefined);
  const [only, other] = found;
  if (!only) throw new Error(`${kind ? label(kind.kind, second) : text} not found in namespace ${namespace}`);
  if (other) throw new Error(`"${text}" is ambiguous; write ${found.map((each) => each.label).join(" or ")}`);
  return only;
}

async function findWorkload(kube: Kube, kind: Kind, namespace: string, name: string): Promise<Target | undefined> {
  // In a URL these would name the collection or its parent.
  if (name === "." || name === "..") return undefined;
  const workload = await kube.client(kind).get({ namespace, name });
  return workload && targetOf(namespace, [workload]);
}

export async function findSweep(kube: Kube, namespace: string, name: string): Promise<Target | undefined> {
  if (!LABEL_VALUE.test(name)) return undefined;
  const { objects } = await listAllowed(kube, workloadKinds, { namespace, labelSelector: `${SWEEP}=${name}` });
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

/** Like `findTarget`, and also finds a plain Job, Deployment or pod that is in a queue. Such a one can only be looked at. */
export async function findAnyTarget(kube: Kube, namespace: string, text: string): Promise<Target> {
  const [first, second] = splitTarget(text);
  const kind = second && !sweepNamed(text) ? findKind(first, [...workloadKinds, ...plainKinds]) : undefined;
  const findPlain = async (): Promise<Target | undefined> => {
    const workloads = withPlainWorkloads(await listObjects(kube, GpuClaim, { namespace }));
    const found = workloads.filter(
      (each) => each.metadata.name === (second ?? first) && each.kind === (kind ?? each).kind,
    );
    if (found.length > 1) throw new Error(`"${text}" is ambiguous; write ${found.map(labelOf).join(" or ")}`);
    return found.length > 0 ? targetOf(namespace, found) : undefined;
  };
  if (kind && plainKinds.includes(kind)) {
    const plain = await findPlain();
    if (plain) return plain;
    throw new Error(`${label(kind.kind, second)} neither waits for GPUs nor has booked any in namespace ${namespace}`);
  }
  return findTarget(kube, namespace, text).catch(async (error: unknown) => {
    const plain = second ? undefined : await findPlain().catch(ignore(isForbidden));
    if (plain) return plain;
    throw error;
  });
}
