import { hashJson, isRecord, parseMilli, type RayClusterSpec } from "@remuda/core/resources";

export const SPEC_HASH = "ray.io/upgrade-strategy-recreate-hash";
/** Says who computed the hash beside it. KubeRay's hashes are replaced with ours, and never compared with them. */
export const HASHED_BY = "ray.io/kuberay-version";
/** Change it with any change to what `specHash` returns. */
export const HASH_VERSION = "remuda-1";

/** Values that mean the same as an absent field. Go clients and KubeRay's CRDs add and drop them as they please. */
const IMPLIED = new Map<string, unknown>(Object.entries({ protocol: "TCP", divisor: "0", priority: 0 }));
const FALSE_UNLESS_GIVEN =
  /^(enableInTreeAutoscaling|enableIngress|readOnly|optional|host(Network|IPC|PID)|stdin|tty)$/;
const AMOUNTS = new Set(["limits", "requests", "overhead"]);
/** The fields of a worker group that can change without new pods. A null field is left out of the hash. */
const NO_SIZE = { replicas: null, minReplicas: null, maxReplicas: null, scaleStrategy: null, suspend: null };

/** A digest of all that needs new pods when it changes. Two spellings of one spec give the same. */
export function specHash(spec: RayClusterSpec): string {
  const { suspend: _, upgradeStrategy: __, managedBy: ___, headGroupSpec, workerGroupSpecs = [], ...rest } = spec;
  const workers = workerGroupSpecs.map((group) => ({ ...group, ...NO_SIZE, template: unscheduled(group.template) }));
  return meaningHash({ ...rest, head: { ...headGroupSpec, template: unscheduled(headGroupSpec.template) }, workers });
}

/** A digest that ignores empty and default fields, and how quantities are written. */
export function meaningHash(value: object): string {
  return hashJson(canonical(value, "", "") ?? {}, 32);
}

/** Queueing systems edit these two on a workload that they admit. */
function unscheduled(template: Record<string, unknown>): object {
  const spec = isRecord(template.spec) ? template.spec : {};
  return { ...template, spec: { ...spec, tolerations: undefined, schedulingGates: undefined } };
}

function canonical(value: unknown, key: string, parent: string): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => canonical(item, "", key) ?? "") : undefined;
  if (isRecord(value)) {
    const fields = Object.entries(value)
      .map(([name, field]) => [name, canonical(field, name, key)] as const)
      .filter(([, field]) => field !== undefined);
    return fields.length > 0 ? Object.fromEntries(fields) : undefined;
  }
  if (value === null || value === "" || value === IMPLIED.get(key)) return undefined;
  if (value === false && FALSE_UNLESS_GIVEN.test(key)) return undefined;
  const isAmount = AMOUNTS.has(parent) || key === "sizeLimit";
  return isAmount && (typeof value === "string" || typeof value === "number") ? `${parseMilli(value) ?? value}` : value;
}
