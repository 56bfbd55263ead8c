import { apiVersionOf, GpuQueue, type Kind, Node, Pod, PriorityClass, sumBy } from "@remuda/core/resources";
import type { Random } from "./random.ts";
import { GPU_TAINT, PRIORITIES } from "./stand-ins/admission.ts";
import { MODEL } from "./stand-ins/gang.ts";
import { HAMI_REGISTER } from "./stand-ins/kubernetes.ts";
import type { Store, Stored } from "./stand-ins/store.ts";

export interface NodeLayout {
  name: string;
  cards: number;
  cpus: number;
  model: string;
  /** Whether it runs HAMi's plugin, and so can give shares. */
  hami: boolean;
}

/** A queue serves the namespace of its own name. */
export interface QueueLayout {
  name: string;
  guaranteed: number;
  limit: number;
}

export interface Layout {
  nodes: NodeLayout[];
  queues: QueueLayout[];
  maxGraceSeconds: number;
}

/** Two to four nodes, and two or three queues whose guarantees together fit in them. */
export function randomLayout(random: Random): Layout {
  const hamiShare = random.pick([0, 0, 0.5, 1]);
  const nodes = Array.from({ length: random.between(2, 4) }, (_, i) => {
    const cards = random.pick([2, 4, 4, 8]);
    return {
      name: `node-${i}`,
      cards,
      cpus: 8 * cards,
      model: random.pick(["A100", "H100"]),
      hami: random.chance(hamiShare),
    };
  });
  const total = sumBy(nodes, ({ cards }) => cards);
  const names = ["a", "b", "c"].slice(0, random.between(2, 3));
  let left = total;
  const queues = names.map((name, i) => {
    const guaranteed = i === names.length - 1 && random.chance(0.7) ? left : random.between(0, Math.ceil(0.7 * left));
    left -= guaranteed;
    return { name, guaranteed, limit: random.chance(0.6) ? total : random.between(Math.max(guaranteed, 2), total) };
  });
  return { nodes, queues, maxGraceSeconds: random.pick([2, 10, 20]) };
}

export function create(store: Store, kind: Kind, object: object) {
  return store.create(kind.plural, { apiVersion: apiVersionOf(kind), kind: kind.kind, ...object } as Stored);
}

export function install(store: Store, { nodes, queues, maxGraceSeconds }: Layout) {
  for (const node of nodes) create(store, Node, nodeManifest(node));
  for (const [name, value] of Object.entries(PRIORITIES)) create(store, PriorityClass, { metadata: { name }, value });
  for (const { name, ...quota } of queues)
    create(store, GpuQueue, { metadata: { name }, spec: { namespaces: [name], ...quota, maxGraceSeconds } });
}

/** A pod of a namespace with no queue, which has one card of a node with the stock plugin. */
export function createUnbookedPod(store: Store, nodeName: string) {
  const amounts = { "nvidia.com/gpu": "1", cpu: "1" };
  const containers = [{ name: "main", resources: { limits: amounts, requests: amounts } }];
  return create(store, Pod, {
    metadata: { namespace: "others", name: `on-${nodeName}` },
    spec: { nodeName, containers },
  });
}

function nodeManifest({ name, cards, cpus, model, hami }: NodeLayout) {
  const register = Array.from({ length: cards }, (_, i) => `GPU-${name}-${i},10,40960,100,NVIDIA-${model},0,true:`);
  const allocatable = { pods: "110", cpu: `${cpus}`, "nvidia.com/gpu": `${hami ? 10 * cards : cards}` };
  return {
    metadata: { name, labels: { [MODEL]: model }, annotations: hami ? { [HAMI_REGISTER]: register.join("") } : {} },
    spec: { taints: [GPU_TAINT] },
    status: { allocatable, capacity: allocatable, conditions: [{ type: "Ready", status: "True" }] },
  };
}
