import { othersAntiAffinity, podAffinity, podAntiAffinity, preferredPods } from "./affinity.ts";
import { exclusiveVolumes } from "./exclusive-volumes.ts";
import { hostPorts } from "./host-ports.ts";
import type { Cluster, PeerRule, PodToPlace } from "./rule.ts";
import { topologySpread } from "./spread.ts";

/** To add a rule, give it a file beside this one and a place in this list. */
const PEER_RULES = [
  hostPorts,
  exclusiveVolumes,
  podAffinity,
  podAntiAffinity,
  othersAntiAffinity,
  topologySpread,
  preferredPods,
];

/** The rules that bear on a pod. For most pods there are none. */
export function peerRules(pod: PodToPlace, cluster: Cluster): PeerRule[] {
  return PEER_RULES.flatMap((rulesFor) => rulesFor(pod, cluster));
}
