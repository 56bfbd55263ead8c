import { type Node, toUnits } from "@remuda/core/resources";
import { VOLCANO } from "@remuda/core/workload";
import { addAnnotatedUses } from "../allocation.ts";
import type { DeviceBackend } from "../backend.ts";
import { literal, type Report, readCards, registerIn, splitRecords } from "../report.ts";

import { handshake, VOLCANO_ALLOCATED, VOLCANO_REGISTER } from "./handshake.ts";

/** Volcano's vGPU plugin. */
export const volcano: DeviceBackend = {
  source: "Volcano",
  manages: ({ node }) => handshake.isUsedBy(node),
  readCards: ({ node }) => volcanoReport(node),
  addUnbooked: (cards, pods) => addAnnotatedUses(VOLCANO_ALLOCATED, cards, pods),
  handshake,
};

function volcanoReport({ metadata, status }: Node): Report {
  const text = registerIn(metadata.annotations, VOLCANO_REGISTER);
  const records = splitRecords(VOLCANO_REGISTER, text, [5, 6]).map((fields, index) => {
    const [, slots, memoryMiB, , healthy] = fields.map(literal);
    return { uuid: fields[0], slots, memoryMiB, type: fields[3], healthy, index, cores: 100, numa: 0 };
  });
  return {
    cards: readCards(VOLCANO_REGISTER, records),
    offersNoCard: toUnits(status?.allocatable?.[VOLCANO.count] ?? 0) === 0,
  };
}
