import { useCluster } from "../../support/cluster.ts";
import { crdsWithGang } from "../../support/gpu-gang.ts";

/** The one real node that the suites in this folder share. Each works in namespaces of its own. */
export const cluster = useCluster({
  nodes: { real: true },
  services: ["watcher", "ray", "training"],
  crds: crdsWithGang,
});
