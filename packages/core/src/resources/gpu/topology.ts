/** Widest first. A cluster has the labels of one cloud at most, and those that no node has are passed over. */
export const USUAL_TOPOLOGY_LEVELS = [
  "topology.kubernetes.io/zone",
  "cloud.google.com/gce-topology-block",
  "cloud.google.com/gce-topology-subblock",
  "topology.k8s.aws/network-node-layer-1",
  "topology.k8s.aws/network-node-layer-2",
  "topology.k8s.aws/network-node-layer-3",
  "oci.oraclecloud.com/host.network_block_id",
  "oci.oraclecloud.com/host.rack_id",
  "fabric.topograph.run/tier-2",
  "fabric.topograph.run/tier-1",
  "fabric.topograph.run/tier-0",
  "nvidia.com/gpu.clique",
  "cloud.google.com/gce-topology-host",
];
