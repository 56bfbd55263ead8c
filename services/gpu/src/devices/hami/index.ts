import { addAnnotatedUses } from "../allocation.ts";
import type { DeviceBackend } from "../backend.ts";
import { handshake } from "./handshake.ts";
import { HAMI_ALLOCATED, hamiReport } from "./register.ts";

/** HAMi's device plugin, without HAMi's scheduler. */
export const hami: DeviceBackend = {
  source: "HAMi",
  manages: ({ node }) => handshake.isUsedBy(node),
  readCards: ({ node }) => hamiReport(node.metadata.annotations ?? {}),
  addUnbooked: (cards, pods) => addAnnotatedUses(HAMI_ALLOCATED, cards, pods),
  handshake,
};
