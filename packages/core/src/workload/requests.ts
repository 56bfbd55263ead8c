import { type Quantity, toMilli, toUnits } from "../resources/index.ts";

type Amounts = Readonly<Record<string, Quantity>>;

export interface Resources {
  requests?: Amounts | undefined;
  limits?: Amounts | undefined;
}

export interface ContainerLike {
  name: string;
  restartPolicy?: string | undefined;
  resources?: Resources | undefined;
}

/** A pod or a pod template. */
export interface PodLike {
  metadata?: { annotations?: Readonly<Record<string, string>> | undefined } | undefined;
  spec: {
    containers: readonly ContainerLike[];
    initContainers?: readonly ContainerLike[] | undefined;
    overhead?: Amounts | undefined;
    resourceClaims?: unknown;
    resources?: Resources | undefined;
  };
}

/** Cpu in thousandths, and every other resource in units. */
export type Requests = Record<string, number>;

export function toRequests(amounts: Amounts = {}): Requests {
  return Object.fromEntries(
    Object.entries(amounts).map(([name, amount]) => [name, name === "cpu" ? toMilli(amount) : toUnits(amount)]),
  );
}

function combine(a: Requests, b: Requests, join: (x: number, y: number) => number): Requests {
  const joined = { ...a };
  for (const [name, amount] of Object.entries(b)) joined[name] = join(a[name] ?? 0, amount);
  return joined;
}

const add = (a: Requests, b: Requests): Requests => combine(a, b, (x, y) => x + y);

/** What a pod takes of its node, as kube-scheduler counts: init containers run in turn, beside the sidecars before them. */
export function requestsOf({ spec }: PodLike): Requests {
  const own = ({ resources }: ContainerLike): Requests => toRequests({ ...resources?.limits, ...resources?.requests });
  let running: Requests = {};
  let peak: Requests = {};
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === "Always") running = add(running, own(container));
    else peak = combine(peak, add(running, own(container)), Math.max);
  }
  const containers = combine(peak, spec.containers.map(own).reduce(add, running), Math.max);
  const pod = { ...toRequests(spec.resources?.limits), ...containers, ...toRequests(spec.resources?.requests) };
  return add(pod, toRequests(spec.overhead));
}
