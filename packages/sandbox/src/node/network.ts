/** Addresses that exist only inside real nodes' network namespaces, or only in simulated pods' status. */
export const NETWORK = {
  bridge: "remuda0",
  /** Every real node has this address, and on it a DNS server and a way to the API server. */
  node: "10.88.0.1",
  pods: "10.88.0.0/16",
  services: "10.96.0.0/16",
};

export const MAX_REAL_NODES = 8;

/** Where one real node is in that network. */
export interface NodeIdentity {
  name: string;
  /** Its own, on its bridge. */
  address: string;
  /** The range of its pods, which holds that address too. */
  subnet: string;
}

export function nodeIdentities(count: number): NodeIdentity[] {
  if (count === 1) return [{ name: "sandbox", address: NETWORK.node, subnet: NETWORK.pods }];
  return Array.from({ length: count }, (_, i) => ({
    name: `sandbox-${i + 1}`,
    address: `10.88.${i + 1}.1`,
    subnet: `10.88.${i + 1}.0/24`,
  }));
}
