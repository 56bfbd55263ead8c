import { oncePerObject, USUAL_TOPOLOGY_LEVELS } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";
import type { Cluster } from "../peers/rule.ts";

const HOSTNAME = "kubernetes.io/hostname";

const levelsInUse = oncePerObject(({ nodes, levels = USUAL_TOPOLOGY_LEVELS }: Cluster) =>
  levels.filter((key) => key !== HOSTNAME && nodes.some(({ labels }) => labels[key] !== undefined)),
);

/** The levels above a single node, widest first. A label that a pod names and that is no level is taken as the narrowest. */
export function levelsOf(cluster: Cluster, named: readonly (string | undefined)[] = []): string[] {
  const own = named.filter((key) => key !== undefined).filter((key) => key !== HOSTNAME);
  return [...new Set([...levelsInUse(cluster), ...own])];
}

/** A node's domain at a level. Two blocks may each have a `rack-1`, so it is the whole path. Undefined if the node has no such label. */
export function domainOf({ labels }: NodeInfo, key: string, cluster: Cluster): string | undefined {
  if (labels[key] === undefined) return undefined;
  const levels = levelsInUse(cluster);
  const wider = levels.slice(0, Math.max(levels.indexOf(key), 0));
  return [...wider, key].map((level) => labels[level] ?? "").join("/");
}
