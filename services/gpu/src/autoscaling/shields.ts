// The annotations by which Karpenter and cluster-autoscaler are told to leave a node alone.

import type { Labels, Node, Pod } from "@remuda/core/resources";

const POD_SHIELDS: Labels = {
  "karpenter.sh/do-not-disrupt": "true",
  "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
};

const NODE_SHIELDS = ["karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"];
/** Lists those of a node's shields that Remuda set, so that an administrator's own are never removed. */
export const SHIELDED_BY_US = "remuda.dev/scale-down-shields";

/** Those to add to a pod. What it says itself stands. */
export function shieldsFor({ metadata }: Pod): Labels {
  return Object.fromEntries(Object.entries(POD_SHIELDS).filter(([key]) => metadata.annotations?.[key] === undefined));
}

/** The change to a node's annotations that shields it or ends that, if one is due. */
export function nodeShielding({ metadata }: Node, shielded: boolean): Record<string, string | null> | undefined {
  const ours = metadata.annotations?.[SHIELDED_BY_US];
  if (shielded === (ours !== undefined)) return undefined;
  const keys = NODE_SHIELDS.filter((key) => (ours === undefined ? !metadata.annotations?.[key] : ours.includes(key)));
  const shields = Object.fromEntries(keys.map((key) => [key, shielded ? "true" : null]));
  return { ...shields, [SHIELDED_BY_US]: shielded ? keys.join() : null };
}
