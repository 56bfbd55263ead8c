import type { Problem } from "@remuda/core/controller";
import { type DraDevice, MOST_CARDS, type PodShape, sameJson, sumBy } from "@remuda/core/resources";
import { countedGpusIn, NVIDIA, roundGpus, shapeDigest } from "@remuda/core/workload";
import { type DraObjects, type DraRequest, draRequestsOf } from "../devices/dra/requests.ts";
import { selectedBy } from "../devices/dra/selectors.ts";
import type { Card, NodeInfo } from "../ledger/node-info.ts";
import { demandOf } from "../placement/demand.ts";
import type { ResolvedShape } from "../placement/filters/filter.ts";

/** A shape with its accelerators worked out against what the cluster offers. */
export interface DeviceNeeds {
  shape: ResolvedShape;
  /** Why its pods cannot start anywhere yet. */
  problem?: Problem | undefined;
  /** Why only kube-scheduler can tell where they may run. */
  unknown?: string | undefined;
}

/** Whether a node offers anything but whole or shared NVIDIA cards through a device plugin. */
export function hasOtherDevices({ requestedAs, gpusPerUnit = {} }: NodeInfo): boolean {
  return requestedAs === "DRA" || Object.keys(gpusPerUnit).length > 0;
}

/** Resolves shapes against one state of the nodes, whatever runs on them, and of the DRA objects. */
export class DeviceCatalog {
  private readonly known = new Map<string, DeviceNeeds>();

  constructor(
    private readonly nodes: readonly NodeInfo[],
    private readonly dra: DraObjects,
  ) {}

  /** `pods` is how many have this shape, among which a shared ResourceClaim is charged once. */
  needsOf(shape: PodShape, namespace: string, pods: number): DeviceNeeds {
    const key = shape.resourceClaims ? `${shapeDigest(shape)} ${namespace} ${pods}` : demandOf(shape).digest;
    const needs = this.known.get(key) ?? this.withClaims(this.withCounts(this.withSlices(shape)), namespace, pods);
    this.known.set(key, needs);
    return needs;
  }

  /** A request for whole cards takes time slices only if no node that it may use has as many whole cards. */
  private withSlices(shape: PodShape): ResolvedShape {
    const demand = demandOf(shape);
    const count = demand.cardRequests.length;
    if (count === 0 || demand.needsChoice || !this.nodes.some(({ timeSliced }) => timeSliced)) return shape;
    const allowed = this.nodes.filter((node) => demand.mayUse(node));
    const hasWhole = ({ cards }: NodeInfo): boolean => cards.filter((card) => demand.accepts(card)).length >= count;
    if (shape.cards || allowed.some(hasWhole) || !allowed.some(({ timeSliced }) => timeSliced)) return shape;
    return {
      ...shape,
      gpus: undefined,
      requests: { ...shape.requests, [NVIDIA.count]: count },
      requestedAs: "TimeSlices",
    };
  }

  /** Until a pod is placed, its counted accelerators come to what they would on the node where that is least. */
  private withCounts(shape: ResolvedShape): ResolvedShape {
    const usual = countedGpusIn(shape.requests);
    if (usual === 0 && shape.requestedAs !== "TimeSlices") return shape;
    const demand = demandOf(shape);
    const offers = (node: NodeInfo): boolean =>
      demand.mayUse(node) && demand.requests.every(([name, amount]) => (node.capacity[name] ?? 0) >= amount);
    const amounts = this.nodes.filter(offers).map((node) => countedGpusIn(shape.requests, node.gpusPerUnit));
    return { ...shape, countedGpus: amounts.length > 0 ? amounts.reduce((a, b) => Math.min(a, b)) : usual };
  }

  private withClaims(shape: ResolvedShape, namespace: string, pods: number): DeviceNeeds {
    if (!shape.resourceClaims) return { shape };
    const requests = draRequestsOf(shape, namespace, this.dra);
    if (!Array.isArray(requests)) return { shape, problem: requests };
    if (requests.length === 0) return { shape };

    const cards = this.nodes.flatMap((node) => node.cards).filter(({ device }) => device);
    const selected = unknownIn(requests, shape) ?? select(cards, requests[0]?.selectors ?? []);
    const gpus = sumBy(requests, (request) => this.gpusOf(request) / (request.sharedClaim ? Math.max(pods, 1) : 1));
    if (typeof selected === "string")
      return { shape: { ...shape, countedGpus: roundGpus((shape.countedGpus ?? 0) + gpus) }, unknown: selected };

    const whole = {
      container: "",
      stage: "app" as const,
      count: Math.min(gpus, MOST_CARDS),
      memoryPercent: 100,
      cores: 100,
    };
    const unselected = cards.filter((card) => !selected.has(card.device)).map(({ name }) => name);
    return { shape: { ...shape, gpus: [whole], requestedAs: "DRA", unselected } };
  }

  private gpusOf({ gpus }: DraRequest): number {
    if (gpus !== "all") return gpus;
    return this.nodes.reduce(
      (most, { requestedAs, cards }) => (requestedAs === "DRA" ? Math.max(most, cards.length) : most),
      1,
    );
  }
}

function unknownIn(requests: readonly DraRequest[], { gpus }: PodShape): string | undefined {
  if (gpus) return "it asks for GPUs both as a resource and through a claim";
  const differ = requests.some(({ selectors }) => !sameJson(selectors, requests[0]?.selectors));
  return (
    requests.find(({ unknown }) => unknown)?.unknown ??
    (differ ? "its device requests have different selectors" : undefined)
  );
}

/** The devices that pass every selector, or else why that cannot be told. */
function select(cards: readonly Card[], selectors: readonly string[]): Set<DraDevice | undefined> | string {
  let devices = cards.flatMap(({ device }) => device ?? []);
  for (const expression of selectors) {
    const selected = selectedBy(expression, devices);
    if (!selected) return `Remuda cannot evaluate its device selector ${JSON.stringify(expression.slice(0, 200))}`;
    devices = selected;
  }
  return new Set(devices);
}
