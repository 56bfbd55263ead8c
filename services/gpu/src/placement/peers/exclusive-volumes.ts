import { type Cluster, eachPod, type PeerRule, type PodToPlace } from "./rule.ts";

/** A `ReadWriteOncePod` volume takes one pod in the whole cluster. */
export function exclusiveVolumes({ traits }: PodToPlace, { nodes }: Cluster): PeerRule[] {
  return (traits.exclusiveVolumes ?? []).map((name) => {
    let inUse = false;
    eachPod(nodes, ({ namespace, constraints }) => {
      if (namespace === traits.namespace && constraints.volumeClaims?.includes(name)) inUse = true;
    });
    const add = (): void => {
      inUse = true;
    };
    return { allows: () => !inUse, add, obstacle: `PersistentVolumeClaim ${name}, which takes one pod at a time` };
  });
}
