import { hashJson, meets, type NodeSelectorTerm, type PodShape } from "@remuda/core/resources";
import { isWhole, type Seat, seatsOf, shapeDigest } from "@remuda/core/workload";
import type { Card, Host, Spot } from "./host.ts";

/** A pod shape, made ready to be tried against many hosts. */
export class Demand {
  readonly digest: string;
  /** Equal for demands that may use the same hosts and cards. */
  readonly reach: string;
  readonly seats: readonly Seat[];
  readonly requests: Spot["requests"];
  readonly whole: boolean;
  /** Whether only a plugin that takes a chosen card can deliver it. */
  readonly needsChoice: boolean;
  private readonly selector: [string, string][];
  private readonly models = new Map<string, boolean>();

  constructor(readonly shape: PodShape) {
    const { cards, nodeSelector, nodeAffinity, tolerations } = shape;
    this.digest = shapeDigest(shape);
    this.seats = seatsOf(shape.gpus ?? []);
    this.requests = Object.entries({ ...shape.requests, pods: 1 });
    this.whole = this.seats.every(isWhole);
    this.needsChoice = !this.whole || Boolean(cards?.uuids ?? cards?.notUuids);
    this.selector = Object.entries(nodeSelector ?? {});
    this.reach = hashJson([cards, nodeSelector, nodeAffinity, tolerations, this.needsChoice]);
  }

  /** Whether the pod may run there at all, however much is free. */
  mayUse(host: Host): boolean {
    return host.open && (host.shares || !this.needsChoice) && this.selects(host) && this.tolerates(host);
  }

  selects(host: Host): boolean {
    for (const [key, value] of this.selector) if (host.labels[key] !== value) return false;
    return this.shape.nodeAffinity?.some((term) => matchesTerm(host, term)) ?? true;
  }

  tolerates({ taints }: Host): boolean {
    return taints.every((taint) =>
      this.shape.tolerations?.some(
        ({ key, operator, value = "", effect }) =>
          (!effect || effect === taint.effect) &&
          (!key || key === taint.key) &&
          (operator === "Exists" || value === (taint.value ?? "")),
      ),
    );
  }

  accepts(card: Card): boolean {
    const { cards } = this.shape;
    if (!card.usable || !cards) return card.usable;
    if (cards.uuids?.includes(card.uuid ?? "") === false || cards.notUuids?.includes(card.uuid ?? "")) return false;
    let accepted = this.models.get(card.model);
    if (accepted === undefined) {
      const named = (word: string): boolean => plain(card.model).includes(plain(word));
      accepted = (cards.models?.some(named) ?? true) && !cards.notModels?.some(named);
      this.models.set(card.model, accepted);
    }
    return accepted;
  }
}

/** The stock plugin's labels have hyphens where HAMi's names have spaces. */
function plain(model: string): string {
  return model.toLowerCase().replaceAll("-", " ");
}

function matchesTerm(host: Host, { matchExpressions = [], matchFields = [] }: NodeSelectorTerm): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(host.labels, requirement)) &&
    matchFields.every((requirement) => meets({ "metadata.name": host.name }, requirement))
  );
}

const MOST_KEPT = 10_000;
const byShape = new WeakMap<PodShape, Demand>();
const byDigest = new Map<string, Demand>();

/** Equal shapes give the same `Demand`, so that thousands of like claims cost as much as one. */
export function demandOf(shape: PodShape): Demand {
  let demand = byShape.get(shape);
  if (demand) return demand;
  demand = byDigest.get(shapeDigest(shape)) ?? new Demand(shape);
  if (byDigest.size >= MOST_KEPT) byDigest.clear();
  byDigest.set(demand.digest, demand);
  byShape.set(shape, demand);
  return demand;
}
