import { type Container, isRecord, type OpenObject, type PodTemplate } from "@remuda/core/resources";
import type { Group } from "./outline.ts";

/** A change to one group. Overrides, the job's own fields and the frameworks are all turned into these. */
export interface Patch {
  group: string;
  jobMetadata?: OpenObject | undefined;
  pod?: OpenObject | undefined;
}

type Same = (a: OpenObject, b: OpenObject) => boolean;
const byName: Same = (a, b) => a.name === b.name;

/** The lists that merge. A new item replaces its match, or is appended. Any other list is replaced whole. */
const LISTS = new Map<string, Same>([
  ["containers", byName],
  ["initContainers", byName],
  ["env", byName],
  ["volumes", byName],
  ["imagePullSecrets", byName],
  ["schedulingGates", byName],
  ["claims", byName],
  ["volumeMounts", (a, b) => a.mountPath === b.mountPath],
  ["ports", (a, b) => a.containerPort === b.containerPort || (Boolean(a.name) && a.name === b.name)],
  ["envFrom", () => false],
]);

/** Changes a container of a group. It does nothing where the group has no such container. */
export function containerPatch(group: Group, change: Partial<Container> & { name: string }): Patch {
  const list = (["containers", "initContainers"] as const).find((each) =>
    group.pod.spec[each]?.some(({ name }) => name === change.name),
  );
  return { group: group.name, pod: list && { spec: { [list]: [change] } } };
}

export function applyPatches(groups: readonly Group[], patches: readonly Patch[]): Group[] {
  return groups.map((group) => patches.filter((patch) => patch.group === group.name).reduce(patched, group));
}

function patched(group: Group, { jobMetadata, pod }: Patch): Group {
  const job = { ...group.job, metadata: merged(group.job.metadata, jobMetadata) };
  return { ...group, job, pod: merged<PodTemplate>(group.pod, pod) };
}

/** Neither argument is changed, and what the patch does not touch is shared with `base`. */
function merged<T extends OpenObject>(base: T, patch: OpenObject | undefined): T {
  const changes = Object.entries(patch ?? {})
    .filter(([, value]) => value !== undefined && value !== null)
    .map(([key, value]) => [key, mergedField(key, base[key], value)]);
  return { ...base, ...Object.fromEntries(changes) };
}

function mergedField(key: string, before: unknown, change: unknown): unknown {
  if (isRecord(change)) return merged(isRecord(before) ? before : {}, change);
  const same = LISTS.get(key);
  if (!same || !Array.isArray(before) || !Array.isArray(change)) return change;
  const items: OpenObject[] = [...before];
  for (const item of change) {
    const at = items.findLastIndex((existing) => same(existing, item));
    const match = items[at];
    if (!match) items.push(item);
    else items[at] = key === "containers" || key === "initContainers" ? merged(match, item) : item;
  }
  return items;
}
