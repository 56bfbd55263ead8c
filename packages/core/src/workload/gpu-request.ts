import { z } from "zod";
import {
  type ContainerGpus,
  containerGpus,
  GPU_REQUEST,
  GPUS_HELD,
  InvalidSpec,
  MOST_CARDS,
  orInvalid,
  type PodShape,
  parseJson,
  parseMilli,
  sumBy,
} from "../resources/index.ts";
import { countedGpusIn, usualGpusPerUnit } from "./accelerators.ts";
import { cardRequestsOf, roundGpus, shareOf } from "./card-requests.ts";
import { type ContainerLike, type PodLike, type Requests, requestsOf } from "./requests.ts";

export const NVIDIA = {
  count: "nvidia.com/gpu",
  memory: "nvidia.com/gpumem",
  percent: "nvidia.com/gpumem-percentage",
  cores: "nvidia.com/gpucores",
};
/** No node advertises it. It tells HAMi's limiter which of a card's users goes first. */
export const HAMI_PRIORITY = "nvidia.com/priority";

export const VOLCANO = {
  count: "volcano.sh/vgpu-number",
  memory: "volcano.sh/vgpu-memory",
  percent: "volcano.sh/vgpu-memory-percentage",
  cores: "volcano.sh/vgpu-cores",
};
type Part = keyof typeof NVIDIA;

/** No card has 4 TiB, so a larger figure was meant as bytes. */
const MOST_MIB = 2 ** 22;

const FORMS: Record<Part, { most: number; form: string }> = {
  count: { most: MOST_CARDS, form: `a whole number of cards up to ${MOST_CARDS}; for a share, add ${NVIDIA.percent}` },
  memory: { most: MOST_MIB, form: "a whole number of MiB with no unit, such as 16384 for 16Gi" },
  percent: { most: 100, form: "a whole percentage from 1 to 100" },
  cores: { most: 100, form: "a whole percentage from 0 to 100" },
};

function readAmount({ resources }: ContainerLike, part: Part, field: string): number | undefined {
  for (const name of [NVIDIA[part], VOLCANO[part]]) {
    for (const list of ["limits", "requests"] as const) {
      const written = resources?.[list]?.[name];
      if (written === undefined) continue;
      const amount = Number(parseMilli(written) ?? -1n) / 1000;
      const { most, form } = FORMS[part];
      if (Number.isInteger(amount) && amount >= 0 && amount <= most && !/[iM]$/.test(String(written))) return amount;
      throw new InvalidSpec(`${field}.resources.${list}[${name}]`, `${JSON.stringify(written)} must be ${form}`);
    }
  }
  return undefined;
}

/** HAMi's rules: no memory means all of it, and all of it with no cores means the whole card. */
function readContainer(container: ContainerLike, stage: ContainerGpus["stage"], field: string): ContainerGpus[] {
  const memoryMiB = readAmount(container, "memory", field);
  const percent = readAmount(container, "percent", field);
  const cores = readAmount(container, "cores", field);
  const count = readAmount(container, "count", field) ?? (memoryMiB || percent || cores ? 1 : 0);
  if (count === 0) return [];
  const base = { container: container.name, stage, count };
  if (memoryMiB) return [{ ...base, memoryMiB, cores: cores ?? 0 }];
  const memoryPercent = percent || 100;
  return [{ ...base, memoryPercent, cores: cores ?? (memoryPercent === 100 ? 100 : 0) }];
}

/** Matching init containers to the cards of the others takes time that grows with the product of these. */
const MOST_IN_POD = { cards: 4096, containers: 128 };

function isWithinBounds(requests: readonly ContainerGpus[]): boolean {
  return requests.length <= MOST_IN_POD.containers && sumBy(requests, ({ count }) => count) <= MOST_IN_POD.cards;
}

/** Each container's GPU request, in starting order. One that cannot be read is an `InvalidSpec` under `field`. */
export function readGpuRequests({ spec }: PodLike, field: string): ContainerGpus[] {
  const at = (list: string, index: number): string => `${field && `${field}.`}spec.${list}[${index}]`;
  const requests = [
    ...(spec.initContainers ?? []).flatMap((container, i) =>
      readContainer(container, container.restartPolicy === "Always" ? "sidecar" : "init", at("initContainers", i)),
    ),
    ...spec.containers.flatMap((container, i) => readContainer(container, "app", at("containers", i))),
  ];
  if (isWithinBounds(requests)) return requests;
  const problem = `a pod may ask for at most ${MOST_IN_POD.cards} cards, in ${MOST_IN_POD.containers} containers`;
  throw new InvalidSpec(`${field && `${field}.`}spec.containers`, problem);
}

/** Whether any container asks for one of these resources, readably or not. */
export function asksFor({ spec }: PodLike, names: typeof NVIDIA): boolean {
  return [...(spec.initContainers ?? []), ...spec.containers].some(({ resources }) =>
    Object.values(names).some(
      (name) => parseMilli(resources?.limits?.[name] ?? resources?.requests?.[name] ?? 0) !== 0n,
    ),
  );
}

/** Whether a pod asks for NVIDIA cards, or shares of them, that the ledger books one by one. */
export function asksForCards(pod: PodLike): boolean {
  return asksFor(pod, NVIDIA) || asksFor(pod, VOLCANO);
}

/** What a pod asks for of the accelerators that are booked by count. What cannot be read asks for nothing. */
export function countedRequestsOf({ spec }: PodLike): Requests {
  const isCounted = ([name, amount]: [string, string | number]): boolean =>
    usualGpusPerUnit(name) > 0 && (parseMilli(amount) ?? 0n) > 0n;
  const countedOnly = ({ resources, ...container }: ContainerLike): ContainerLike => {
    const amounts = Object.entries({ ...resources?.limits, ...resources?.requests });
    return { ...container, resources: { limits: Object.fromEntries(amounts.filter(isCounted)) } };
  };
  return requestsOf({
    spec: { containers: spec.containers.map(countedOnly), initContainers: spec.initContainers?.map(countedOnly) },
  });
}

/** Whether a pod's own resources name any accelerator. One that it claims through DRA does not show there. */
export function asksForAccelerators(pod: PodLike): boolean {
  return asksForCards(pod) || Object.keys(countedRequestsOf(pod)).length > 0;
}

const movedRequests = z
  .array(z.unknown())
  .max(MOST_IN_POD.containers)
  .pipe(z.array(containerGpus))
  .refine(isWithinBounds);

/** The same, also after the gate has moved them into an annotation. What cannot be read asks for nothing. */
export function gpuRequestsOf(pod: PodLike): ContainerGpus[] {
  const moved = pod.metadata?.annotations?.[GPU_REQUEST];
  const requests = moved ? parseJson(movedRequests, moved) : orInvalid(() => readGpuRequests(pod, ""));
  return Array.isArray(requests) ? requests : [];
}

/**
 * How many cards a pod or template asks for, a share counting as that share. It never throws. A share in MiB counts
 * as a whole card until the pod is placed, unless the size of a card is given.
 */
export function gpusOf(pod: PodLike, cardMiB?: number): number {
  const held = Number(pod.metadata?.annotations?.[GPUS_HELD]);
  if (held > 0 && held <= MOST_CARDS) return held;
  return gpusOfShape({ gpus: gpuRequestsOf(pod), requests: countedRequestsOf(pod) }, cardMiB);
}

/** The same for a shape. Only the gpu service knows what its `resourceClaims` come to. */
export function gpusOfShape({ gpus, requests }: PodShape, cardMiB?: number): number {
  return roundGpus(gpusIn(gpus, cardMiB) + countedGpusIn(requests));
}

export function gpusIn(requests: readonly ContainerGpus[] | undefined, cardMiB?: number): number {
  return roundGpus(sumBy(cardRequestsOf(requests ?? []), (card) => shareOf(card, cardMiB)));
}
