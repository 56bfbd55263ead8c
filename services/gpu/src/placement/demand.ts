import { hashJson, oncePerObject } from "@remuda/core/resources";
import { type CardRequest, cardRequestsOf, isWhole, shapeDigest, VOLCANO } from "@remuda/core/workload";
import { LRUCache } from "lru-cache";
import type { Assignment, Card, NodeInfo } from "../ledger/node-info.ts";
import type { CardApi, ResolvedShape } from "./filters/filter.ts";
import { NODE_FILTERS } from "./filters/index.ts";

/** A pod shape, made ready to be tried against many nodes. */
export class Demand {
  readonly digest: string;
  /** Equal for demands that may use the same nodes and cards. */
  readonly nodeClass: string;
  readonly cardRequests: readonly CardRequest[];
  readonly requests: Assignment["requests"];
  readonly whole: boolean;
  /** Whether only a plugin that takes a chosen card can deliver it. */
  readonly needsChoice: boolean;

  readonly requestedAs: CardApi | undefined;
  /** The least that it is charged beside its cards. */
  readonly countedGpus: number;

  private readonly models = new Map<string, boolean>();
  private readonly unselected: ReadonlySet<string> | undefined;

  constructor(readonly shape: ResolvedShape) {
    const { cards, nodeSelector, nodeAffinity, tolerations, volumeAffinity } = shape;
    this.digest = shapeDigest(shape);
    this.cardRequests = cardRequestsOf(shape.gpus ?? []);
    this.requests = Object.entries({ ...shape.requests, pods: 1 });
    this.whole = this.cardRequests.every(isWhole);
    this.requestedAs = shape.requestedAs ?? (this.cardRequests.length > 0 ? cardApiOf(shape) : undefined);
    this.needsChoice = !this.whole || Boolean(cards?.uuids ?? cards?.notUuids) || this.requestedAs === "Volcano";
    this.countedGpus = shape.countedGpus ?? 0;
    this.unselected = shape.unselected && new Set(shape.unselected);

    const counted = this.countedGpus > 0 ? Object.keys(shape.requests ?? {}) : undefined;
    const devices = [cards, this.needsChoice, this.requestedAs, shape.unselected, counted];
    this.nodeClass = hashJson([nodeSelector, nodeAffinity, tolerations, volumeAffinity, devices]);
  }

  /** Whether the pod may run there at all, however much is free. */
  mayUse(node: NodeInfo): boolean {
    for (const filter of NODE_FILTERS) if (!filter.passes(node, this)) return false;
    return true;
  }

  accepts(card: Card): boolean {
    const { cards } = this.shape;
    if (this.unselected?.has(card.name)) return false;
    if (!card.usable || !cards) return card.usable;
    if (cards.uuids?.includes(card.uuid ?? "") === false || cards.notUuids?.includes(card.uuid ?? "")) return false;
    let accepted = this.models.get(card.model);
    if (accepted === undefined) {
      const named = (name: string): boolean => plain(card.model).includes(plain(name));
      accepted = (cards.models?.some(named) ?? true) && !cards.notModels?.some(named);
      this.models.set(card.model, accepted);
    }
    return accepted;
  }
}

function cardApiOf({ requests = {} }: ResolvedShape): CardApi {
  return Object.values(VOLCANO).some((name) => name in requests) ? "Volcano" : "DevicePlugin";
}

/** The stock plugin's labels have hyphens where HAMi's names have spaces. */
function plain(model: string): string {
  return model.toLowerCase().replaceAll("-", " ");
}

const byDigest = new LRUCache<string, Demand>({ max: 10_000 });

/** Equal shapes give the same `Demand`, so that thousands of like claims cost as much as one. */
export const demandOf = oncePerObject((shape: ResolvedShape): Demand => {
  const demand = byDigest.get(shapeDigest(shape)) ?? new Demand(shape);
  byDigest.set(demand.digest, demand);
  return demand;
});
