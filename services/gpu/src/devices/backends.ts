import type { Node } from "@remuda/core/resources";
import type { DeviceBackend, Handshake, NodeFacts } from "./backend.ts";
import { counted } from "./counted/index.ts";
import { dra } from "./dra/index.ts";
import { hami } from "./hami/index.ts";
import { stock } from "./stock/index.ts";
import { volcano } from "./volcano/index.ts";

/** The first that manages a node has it. A plugin that is removed leaves its annotation behind, so Volcano's yields to a live count. */
const BACKENDS: readonly DeviceBackend[] = [hami, stock, volcano, dra, counted];

/** A node that none manages may be one whose stock plugin is restarting. */
export function backendOf(facts: NodeFacts): DeviceBackend {
  return BACKENDS.find((backend) => backend.manages(facts)) ?? stock;
}

export function handshakeOf(node: Node): Handshake | undefined {
  return BACKENDS.find(({ handshake }) => handshake?.isUsedBy(node))?.handshake;
}
