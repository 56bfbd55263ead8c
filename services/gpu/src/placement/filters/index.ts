import { cardApi } from "./card-api.ts";
import { cardChoice } from "./card-choice.ts";
import type { NodeFilter } from "./filter.ts";
import { nodeAffinity } from "./node-affinity.ts";
import { notLeaving } from "./not-leaving.ts";
import { notQuarantined } from "./not-quarantined.ts";
import { schedulable } from "./schedulable.ts";
import { taintToleration } from "./taint-toleration.ts";
import { volumeTopology } from "./volume-topology.ts";

/** A pod may use a node that passes all of these. The first that leaves no node explains why the pod never fits. */
export const NODE_FILTERS: readonly NodeFilter[] = [
  nodeAffinity,
  schedulable,
  notLeaving,
  notQuarantined,
  taintToleration,
  volumeTopology,
  cardApi,
  cardChoice,
];
