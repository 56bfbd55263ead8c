import { hashJson, isRecord, parseMilli, type RayClusterSpec } from "@remuda/core/resources";

/** Beside a stored hash: who computed it. A hash from anyone else is stamped anew, and never compared. */
export const HASHED_BY = "ray.io/kuberay-version";
/** Change it with any change to what `specHash` returns. */
export const HASH_VERSION = "remuda-1";

/** Values that mean the same as an absent field. Go clients and KubeRay's CRDs add and drop them as they please. */
const IMPLIED = new Map<string, unknown>(Object.entries({ protocol: "TCP", divisor: "0", priority: 0 }));
const FALSE_UNLESS_GIVEN =
  /^(enableInTreeAutoscaling|enableIngress|readOnly|optional|host(Network|IPC|PID)|stdin|tty)$/;
const AMOUNTS = new Set(["limits", "requests", "overhead"]);

/** A digest of all that needs new pods when it changes. Two spellings of one spec give the same. */
export function specHash(spec: RayClusterSpec): string {
  const { suspend: _, upgradeStrategy: __, managedBy: ___, headGroupSpec, workerGroupSpecs = [], ...rest } = spec;
  return meaningHash({
    ...rest,
    head: { ...headGroupSpec, template: unscheduled(headGroupSpec.template) },
    workers: workerGroupSpecs.map((group) => ({
      ...group,
      template: unscheduled(group.template),
      replicas: undefined,
      minReplicas: undefined,
      maxReplicas: undefined,
      scaleStrategy: undefined,
      suspend: undefined,
    })),
  });
}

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
