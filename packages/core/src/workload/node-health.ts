import { findCondition, type Node } from "../resources/index.ts";

/**
 * - `unreachable`: not Ready, so its processes may or may not still run.
 * - `out-of-service`: not Ready, and an administrator's taint vouches that it is shut down.
 */
export type NodeHealth = { is: "ready" | "gone" | "out-of-service" } | { is: "unreachable"; since: Date };

const OUT_OF_SERVICE = "node.kubernetes.io/out-of-service";

export function nodeHealth(node: Node | undefined): NodeHealth {
  if (!node) return { is: "gone" };
  const ready = findCondition(node.status?.conditions, "Ready");
  if (ready?.status === "True") return { is: "ready" };
  if (node.spec?.taints?.some(({ key }) => key === OUT_OF_SERVICE)) return { is: "out-of-service" };
  return { is: "unreachable", since: new Date(ready?.lastTransitionTime ?? node.metadata.creationTimestamp) };
}
