import type { Node } from "@remuda/core/resources";
import { addAnnotatedUses } from "../allocation.ts";
import type { DeviceBackend } from "../backend.ts";
import { allocatableGpus } from "../stock/index.ts";
import { handshake } from "./handshake.ts";
import { HAMI_ALLOCATED, hamiReport } from "./register.ts";

/** HAMi's device plugin, without HAMi's scheduler. */
export const hami: DeviceBackend = {
  source: "HAMi",
  manages: ({ node }) => handshake.isUsedBy(node),
  readCards: ({ node }) => ({
    ...hamiReport(node.metadata.annotations ?? {}),
    offersNoCard: allocatableGpus(node) === 0,
  }),
  addUnbooked: (cards, pods) => addAnnotatedUses(HAMI_ALLOCATED, cards, pods),
  handshake,
};

export function isHamiNode(node: Node): boolean {
  return handshake.isUsedBy(node);
}
