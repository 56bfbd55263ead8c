// Tells a bad node from bad programs, by a sequential likelihood-ratio test (CUSUM) for each node.
import { type NodeFailure, sumBy } from "@remuda/core/resources";
import { LRUCache } from "lru-cache";

/** A node is set aside at this score. Its record is then e^12 times as likely for a bad node as for a good one. */
export const QUARANTINE_SCORE = 12;
/** No user can bring a node there alone. */
const MOST_FROM_ONE_USER = 0.6 * QUARANTINE_SCORE;
/** A bad node is taken to fail at least this part of the runs that it has. */
const BAD_NODE_FAILS = 0.2;
const CLEAN_RUN = -Math.log(1 - BAD_NODE_FAILS);
/** A user is taken to have begun with this record, which their own soon outweighs. */
const NEW_USER = { runs: 10, failures: 0.5 };
const REMEMBERED_RUNS = 200;
/** No program loses a node or breaks a card, but one cause may take many nodes, as a power cut does. */
const CHANCE_OF_OTHER_CAUSES = 0.01;

export interface Evidence extends NodeFailure {
  points: number;
}

interface NodeRecord {
  score: number;
  evidence: Evidence[];
}

/** What the runs so far say of each node. A run is one attempt of a workload. */
export class Suspicion {
  private readonly nodes = new Map<string, NodeRecord>();
  private readonly users = new Map<string, { runs: number; failures: number }>();

  private readonly failedBefore = new LRUCache<string, true>({ max: 10_000 });

  /** Call it once for each run. */
  started(user: string): void {
    const record = this.recordOf(user);
    record.runs++;
    if (record.runs > REMEMBERED_RUNS) Object.assign(record, { runs: record.runs / 2, failures: record.failures / 2 });
  }

  /** Call it for each node of a run. The run speaks for the node, unless it fails there first. */
  ranOn(node: string): void {
    const record = this.nodes.get(node);
    if (!record) return;
    record.score -= CLEAN_RUN;
    if (record.score <= 0) this.nodes.delete(node);
  }

  /** A failure counts for more the less likely it was to fall on this node by chance. */
  failed(failure: NodeFailure): void {
    const { node, nodes, rank, user, workload, cause } = failure;
    const own = this.recordOf(user);
    const rate = Math.min(own.failures / own.runs, 1);
    // Rank 0 does more than the others, and a fault that all ranks share often shows there first.
    const chance = cause === "Program" ? rate / (rank === 0 ? 1 : nodes) : CHANCE_OF_OTHER_CAUSES;
    if (cause === "Program") own.failures++;

    // A program that is broken fails again, here or elsewhere, so only a workload's first failure counts.
    const isRepeat = cause === "Program" && this.failedBefore.has(workload);
    this.failedBefore.set(workload, true);

    const record = this.nodes.get(node) ?? { score: 0, evidence: [] };
    this.nodes.set(node, record);
    record.score += CLEAN_RUN;
    if (isRepeat || record.evidence.some((each) => each.workload === workload)) return;
    const soFar = sumBy(record.evidence, (each) => (each.user === user ? each.points : 0));
    const points = Math.min(Math.log(1 - BAD_NODE_FAILS + BAD_NODE_FAILS / chance), MOST_FROM_ONE_USER - soFar);
    if (points <= 0) return;
    record.score += points;
    record.evidence.push({ ...failure, points });
  }

  /** The failures that condemn a node, if they do. */
  verdictOn(node: string): readonly Evidence[] | undefined {
    const { score = 0, evidence = [] } = this.nodes.get(node) ?? {};
    return Math.min(
      score,
      sumBy(evidence, ({ points }) => points),
    ) >= QUARANTINE_SCORE
      ? evidence
      : undefined;
  }

  forget(node: string): void {
    this.nodes.delete(node);
  }

  private recordOf(user: string): { runs: number; failures: number } {
    const record = this.users.get(user) ?? { ...NEW_USER };
    this.users.set(user, record);
    return record;
  }
}

/** How many of a cluster's GPU nodes may be set aside at once. Never its only one. */
export function mostSetAside(nodes: number, percent: number): number {
  return percent > 0 && nodes > 1 ? Math.max(Math.floor((nodes * percent) / 100), 1) : 0;
}
