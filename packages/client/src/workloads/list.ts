import type { Kube } from "@remuda/core/kube";
import {
  GpuClaim,
  groupBy,
  type Kind,
  type KubeObject,
  oncePerObject,
  SWEEP,
  sumBy,
  workloadKinds,
} from "@remuda/core/resources";
import { listAllowed } from "../reading.ts";
import { type Watching, watchObjects } from "../watching.ts";
import { label } from "./kinds.ts";
import { plainKinds, withPlainWorkloads } from "./plain.ts";
import { STATES, type Summary, summaryOf, withMeasured } from "./summary.ts";

/** A part that is left out matches everything. */
export interface WorkloadFilter {
  namespace?: string | undefined;
  kinds?: readonly Kind[] | undefined;
  name?: string | undefined;
  labelSelector?: string | undefined;
  sweep?: string | undefined;
  states?: readonly string[] | undefined;
  queue?: string | undefined;
  user?: string | undefined;
}

/** `forbidden` has the kinds that were left out because the user may not list them. */
export async function listWorkloads(
  kube: Kube,
  filter: WorkloadFilter,
): Promise<{ rows: Summary[]; forbidden: Kind[] }> {
  const { objects, forbidden } = await listAllowed(kube, storedKinds(filter), { ...selection(filter), cached: true });
  return { rows: summarize(objects, filter), forbidden };
}

/** Yields the whole list after each change. */
export async function* watchWorkloads(
  kube: Kube,
  filter: WorkloadFilter,
  watching: Watching,
): AsyncGenerator<Summary[]> {
  const watched = storedKinds(filter).map((kind) => ({ kind, ...selection(filter) }));
  for await (const objects of watchObjects(kube, watched, watching)) yield summarize(objects, filter);
}

/** Every kind that a list may have. */
export const listedKinds: readonly Kind[] = [...workloadKinds, ...plainKinds];

/** The kind whose objects tell of a listed kind. */
export function storedKindOf(kind: Kind): Kind {
  return plainKinds.includes(kind) ? GpuClaim : kind;
}

function storedKinds({ kinds = listedKinds }: WorkloadFilter): Kind[] {
  return [...new Set(kinds.map(storedKindOf))];
}

function selection({
  namespace,
  labelSelector,
  sweep,
}: WorkloadFilter): Pick<WorkloadFilter, "namespace" | "labelSelector"> {
  return {
    namespace,
    labelSelector: [labelSelector, sweep && `${SWEEP}=${sweep}`].filter(Boolean).join(",") || undefined,
  };
}

/** A watch gives the same objects again until they change. */
const rememberedSummary = oncePerObject(summaryOf);

const NATURAL = new Intl.Collator("en", { numeric: true });

function byPlace(a: Summary, b: Summary): number {
  if (a.sweep && a.sweep === b.sweep && a.namespace === b.namespace) return NATURAL.compare(a.name, b.name);
  const place = (row: Summary): string => `${row.namespace} ${row.sweep ?? row.name} ${row.sweep ? "" : row.kind}`;
  return place(a) < place(b) ? -1 : 1;
}

function summarize(
  objects: readonly KubeObject[],
  { kinds, name, sweep, states, queue, user }: WorkloadFilter,
): Summary[] {
  const rows = withPlainWorkloads(objects)
    .filter((object) => kinds?.some(({ kind }) => kind === object.kind) ?? true)
    .filter(({ metadata }) => !name || metadata.name === name)
    .map(rememberedSummary)
    .filter((row) => (!sweep || row.sweep === sweep) && (!states || states.includes(row.state)))
    .filter((row) => (!queue || row.queue === queue) && (!user || row.user === user))
    .sort(byPlace);
  return withMeasured(rows, objects);
}

/** `2 Running, 7 Queued, 1 Succeeded` */
export function countStates(rows: readonly Summary[]): string {
  const byState = [...groupBy(rows, ({ state }) => state)].sort(([a], [b]) => STATES.indexOf(a) - STATES.indexOf(b));
  return byState.map(([state, some]) => `${some.length} ${state}`).join(", ");
}

/** The rows with each sweep's jobs, and their RayClusters, replaced by one row of kind `Sweep`. */
export function groupSweeps(rows: readonly Summary[]): Summary[] {
  const inSweeps = rows.filter(({ sweep }) => sweep);
  const sweeps = groupBy(inSweeps, ({ namespace, sweep }) => `${namespace}/${sweep}`);
  const jobs = new Set(inSweeps.map(({ namespace, kind, name }) => `${namespace}/${label(kind, name)}`));
  return rows.flatMap((row) => {
    if (!row.sweep) return row.owner && jobs.has(`${row.namespace}/${row.owner}`) ? [] : [row];
    const own = sweeps.get(`${row.namespace}/${row.sweep}`) ?? [];
    return own[0] === row ? [sweepRow(row, row.sweep, own)] : [];
  });
}

function sweepRow(first: Summary, name: string, jobs: readonly Summary[]): Summary {
  const underWay = jobs.filter(({ state }) => state === "Running" || state === "Pending");
  return {
    ...first,
    kind: "Sweep",
    name,
    state: STATES.find((state) => jobs.some((job) => job.state === state)) ?? first.state,
    since: undefined,
    reason: undefined,
    message: countStates(jobs),
    queue: jobs.find(({ queue }) => queue)?.queue,
    gpus: sumBy(underWay, ({ gpus }) => gpus),
    values: undefined,
    progress: undefined,
    measured: undefined,
  };
}
