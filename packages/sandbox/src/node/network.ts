/** Addresses that exist only inside a real node's network namespace, or only in simulated pods' status. */
export const NETWORK = {
  bridge: "remuda0",
  node: "10.88.0.1",
  pods: "10.88.0.0/16",
  services: "10.96.0.0/16",
};
