import type { HostPort } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";
import type { Cluster, PeerRule, PodToPlace } from "./rule.ts";
import { eachPod } from "./rule.ts";

export function hostPorts({ traits }: PodToPlace, { nodes }: Cluster): PeerRule[] {
  const wanted = traits.constraints.hostPorts;
  if (!wanted) return [];

  const taken = new Set<NodeInfo>();
  eachPod(nodes, ({ constraints }, node) => {
    if (constraints.hostPorts?.some((held) => wanted.some((port) => clash(port, held)))) taken.add(node);
  });
  return [{ allows: (node) => !taken.has(node), add: (node) => void taken.add(node), obstacle: "its host ports" }];
}

/** A port with no address is bound on all of them. */
function clash(a: HostPort, b: HostPort): boolean {
  return a.port === b.port && a.protocol === b.protocol && (!a.ip || !b.ip || a.ip === b.ip);
}
