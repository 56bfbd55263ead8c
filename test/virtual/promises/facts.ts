// What the checks know, worked out from the stored objects with none of the gpu service's code.
import { controllerOf, GpuClaim, Pod, sumBy } from "@remuda/core/resources";
import type { Layout, NodeLayout, QueueLayout } from "../layout.ts";
import { DEFAULT_CPUS } from "../stand-ins/admission.ts";
import { Gang } from "../stand-ins/gang.ts";
import { nodeOf } from "../stand-ins/kubernetes.ts";
import type { Store } from "../stand-ins/store.ts";

export type Spec = Gang["spec"];
const CARD_LABEL = "gpustack.llmos.ai/";

export const minimumOf = ({ count, minCount = count }: Spec) => minCount;
export const cpusOf = ({ cpus = DEFAULT_CPUS }: Spec) => cpus;
export const heldBy = ({ status }: GpuClaim) => sumBy(status?.members ?? [], ({ gpus = 0 }) => gpus);

export function podsOf(store: Store, { metadata }: Gang) {
  return store.list(Pod).filter((pod) => controllerOf(pod)?.uid === metadata.uid);
}

export function gangOf(store: Store, object: GpuClaim | Pod) {
  return store.get(Gang, { namespace: object.metadata.namespace, name: controllerOf(object)?.name ?? "" });
}

/** A pod that is past its gate and has not finished, with what it takes. */
export interface Use {
  pod: Pod;
  node: string;
  gpus: number;
  cpus: number;
  /** Empty under the stock plugin, where the kubelet picks the cards and only their count matters. */
  cards: string[];
}

export function usesIn(store: Store) {
  return store.list(Pod).flatMap((pod): Use | [] => {
    const node = nodeOf(pod);
    if (!node || pod.status?.phase === "Succeeded") return [];
    const { requests = {} } = pod.spec.containers[0]!.resources!;
    const isShare = pod.metadata.annotations?.["remuda.dev/gpu-request"] !== undefined;
    const labels = Object.keys(pod.metadata.labels ?? {}).filter((key) => key.startsWith(CARD_LABEL));
    const cards = labels.map((key) => key.slice(CARD_LABEL.length)).filter((name) => name.startsWith("gpu-"));
    return { pod, node, gpus: isShare ? 0.5 : Number(requests["nvidia.com/gpu"]), cpus: Number(requests.cpu), cards };
  });
}

/** How many pods of a gang fit in this much of a node. Here a share takes a whole card. */
export function podsThatFit(spec: Spec, { model, hami, cards, cpus }: NodeLayout) {
  if ((spec.model && spec.model !== model) || (spec.gpus < 1 && !hami)) return 0;
  return Math.max(Math.min(Math.floor(cards / Math.ceil(spec.gpus)), Math.floor(cpus / cpusOf(spec))), 0);
}

export function fitsEmptyCluster(spec: Spec, { limit }: QueueLayout, { nodes }: Layout) {
  return minimumOf(spec) * spec.gpus <= limit && sumBy(nodes, (node) => podsThatFit(spec, node)) >= minimumOf(spec);
}

export function claimsIn(store: Store, queue: string) {
  return store.list(GpuClaim).filter(({ metadata }) => metadata.namespace === queue);
}
