import type { Problem } from "@remuda/core/controller";
import { type GpuQueue, sumBy } from "@remuda/core/resources";
import { MAX_GRACE_SECONDS } from "../ledger/stopping.ts";
import type { Quota } from "./quota.ts";

type Spec = Partial<GpuQueue["spec"]>;

export interface QueueTree {
  roots: Quota[];
  /** For workloads that have no queue. */
  none: Quota;
  /** By name, each queue with all that is below it. */
  totals: Map<string, Quota>;
  /** By name, what a queue's own workloads draw on. */
  quotas: Map<string | undefined, Quota>;
  /** By name, why a queue's `parent` is disregarded. */
  problems: Map<string, Problem>;
}

const UNUSED = { used: 0, reserved: 0, promised: 0 };

function quotaOf(name: string | undefined, spec: Spec, parent?: Quota): Quota {
  const models = (spec.models ?? []).map(({ model, guaranteed, limit = Infinity }) => {
    return { name, model, guaranteed: guaranteed ?? 0, hasGuarantee: guaranteed !== undefined, limit, ...UNUSED };
  });
  const quota: Quota = {
    name,
    guaranteed: spec.guaranteed ?? 0,
    limit: spec.limit ?? Infinity,
    used: 0,
    reserved: 0,
    promised: 0,
    path: [],
    children: [],
    models,
    countsModels: models.length > 0 || (parent?.countsModels ?? false),
    weight: spec.weight ?? 1,
    places: spec.placement !== "Scheduler",
    shortestFirst: spec.order ? spec.order === "ShortestFirst" : (parent?.shortestFirst ?? false),
    maxGraceSeconds: spec.maxGraceSeconds ?? parent?.maxGraceSeconds ?? MAX_GRACE_SECONDS,
    minRunSeconds: spec.minRunSeconds ?? parent?.minRunSeconds ?? 0,
    maxRunSeconds: Math.min(spec.maxRunSeconds ?? Infinity, parent?.maxRunSeconds ?? Infinity),
  };
  quota.path = [quota, ...(parent?.path ?? [])];
  parent?.children.push(quota);
  return quota;
}

/** The queues with nothing used. One whose parent is missing, or that is its own ancestor, stands alone. */
export function queueTree(queues: readonly GpuQueue[]): QueueTree {
  const specs = new Map(queues.map(({ metadata, spec }) => [metadata.name, spec]));
  const none = quotaOf(undefined, {});
  const tree: QueueTree = { roots: [none], none, totals: new Map(), quotas: new Map(), problems: new Map() };

  const build = (name: string): Quota => {
    const known = tree.totals.get(name);
    if (known) return known;
    const spec: Spec = specs.get(name) ?? {};
    const problem = parentProblem(name, specs);
    const parent = spec.parent && !problem ? build(spec.parent) : undefined;
    const quota = quotaOf(name, spec, parent);
    if (problem) tree.problems.set(name, problem);
    if (!parent) tree.roots.push(quota);
    tree.totals.set(name, quota);
    return quota;
  };
  for (const name of specs.keys()) build(name);

  // A parent is guaranteed at least what its children are. Its own workloads count as one more child, with what is left.
  for (const [name, total] of [...tree.totals].reverse()) {
    const ofChildren = sumBy(total.children, ({ guaranteed }) => guaranteed);
    total.guaranteed = Math.max(total.guaranteed, ofChildren);
    const own = { guaranteed: total.guaranteed - ofChildren, placement: specs.get(name)?.placement };
    tree.quotas.set(name, total.children.length > 0 ? quotaOf(name, own, total) : total);
  }
  return tree;
}

function parentProblem(name: string, specs: ReadonlyMap<string, Spec>): Problem | undefined {
  const parent = specs.get(name)?.parent;
  if (parent && !specs.has(parent))
    return { reason: "ParentNotFound", message: `spec.parent: GpuQueue ${parent} does not exist` };
  const chain = [name];
  for (let next = parent; next && !chain.includes(next, 1); next = specs.get(next)?.parent) {
    chain.push(next);
    if (next === name)
      return { reason: "ParentCycle", message: `spec.parent: it is its own ancestor: ${chain.join(", ")}` };
  }
  return undefined;
}
