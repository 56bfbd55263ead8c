import { addAnnotatedUses } from "../allocation.ts";
import type { DeviceBackend } from "../backend.ts";
import { literal, type Report, readCards, splitRecords } from "../report.ts";

export const VOLCANO_REGISTER = "volcano.sh/node-vgpu-register";
export const VOLCANO_ALLOCATED = "volcano.sh/vgpu-ids-new";

/** Volcano's vGPU plugin. */
export const volcano: DeviceBackend = {
  source: "Volcano",
  manages: ({ node }) => node.metadata.annotations?.[VOLCANO_REGISTER] !== undefined,
  readCards: ({ node }) => volcanoReport(node.metadata.annotations?.[VOLCANO_REGISTER] ?? ""),
  addUnbooked: (cards, pods) => addAnnotatedUses(VOLCANO_ALLOCATED, cards, pods),
};

function volcanoReport(text: string): Report {
  const records = splitRecords(VOLCANO_REGISTER, text, [5, 6]).map((fields, index) => {
    const [, slots, memoryMiB, , healthy] = fields.map(literal);
    return { uuid: fields[0], slots, memoryMiB, type: fields[3], healthy, index, cores: 100, numa: 0 };
  });
  return { cards: readCards(VOLCANO_REGISTER, records), unbookable: "Volcano allocates its cards" };
}
