// Accelerators that are booked by count: a node advertises so many units, and each is charged as a card or part of one.

import { roundGpus } from "./card-requests.ts";
import type { Requests } from "./requests.ts";

/** MIG profiles under the `mixed` strategy, such as `nvidia.com/mig-3g.40gb`. */
export const MIG_PREFIX = "nvidia.com/mig-";
/** Time slices, where the device plugin renames them. */
export const SHARED_GPU = "nvidia.com/gpu.shared";
export const NEURON_CORE = "aws.amazon.com/neuroncore";
/** The compute slices of most MIG cards. */
export const MIG_SLICES = 7;

/** One unit of each of these is one card. */
const wholeAccelerators = new Set([
  "amd.com/gpu",
  "google.com/tpu",
  "aws.amazon.com/neuron",
  "aws.amazon.com/neurondevice",
  "habana.ai/gaudi",
]);

/** For the setting `ACCELERATORS`. It holds for the whole process, so call it before any pod is read. */
export function addAccelerators(resources: readonly string[]): void {
  for (const resource of resources) wholeAccelerators.add(resource);
}

export function isWholeAccelerator(resource: string): boolean {
  return wholeAccelerators.has(resource);
}

/** Every counted resource but the MIG profiles. */
export function countedResources(): string[] {
  return [...wholeAccelerators, SHARED_GPU, NEURON_CORE];
}

/** The compute slices of a MIG profile: 3 for `3g.40gb`, and 1 for `1c.3g.40gb`. */
export function migSlicesOf(resource: string): number | undefined {
  return resource.startsWith(MIG_PREFIX) ? Number.parseInt(resource.slice(MIG_PREFIX.length), 10) || 1 : undefined;
}

/** The cards that one unit counts as where its node is not known. 0 for a resource that is not counted. */
export function usualGpusPerUnit(resource: string): number {
  if (wholeAccelerators.has(resource) || resource === SHARED_GPU) return 1;
  return resource === NEURON_CORE ? 0.5 : (migSlicesOf(resource) ?? 0) / MIG_SLICES;
}

/**
 * The cards that a pod's counted accelerators come to, given what a unit of each is on its node.
 * Parts are rounded down, so that all the slices of a card fit in a limit of 1.
 */
export function countedGpusIn(requests: Requests = {}, gpusPerUnit: Readonly<Requests> = {}): number {
  let gpus = 0;
  for (const [resource, units] of Object.entries(requests))
    gpus += units * (gpusPerUnit[resource] ?? usualGpusPerUnit(resource));
  return gpus === 0 ? 0 : Math.max(roundGpus(Math.floor(gpus * 1000 + 1e-6) / 1000), 0.001);
}
