import { isRecord, parseJson } from "@remuda/core/resources";
import { z } from "zod";
import { literal, Malformed, type Report, readCards, registerIn, splitRecords } from "../report.ts";

export const HAMI_REGISTER = "hami.io/node-nvidia-register";
export const HAMI_ALLOCATED = "hami.io/vgpu-devices-allocated";
export const HAMI_TO_ALLOCATE = "hami.io/vgpu-devices-to-allocate";
const CORDON = "hami.io/device-cordon";

export function hamiReport(annotations: Readonly<Record<string, string>>): Report {
  const text = registerIn(annotations, HAMI_REGISTER);
  const cordoned = new Set(annotations[CORDON]?.split(",").map((uuid) => uuid.trim()));
  const records = (text.startsWith("[") ? fromJson(text) : fromRecords(text)).map((record) => ({
    ...record,
    closed: record.mode === "mig" || (typeof record.uuid === "string" && cordoned.has(record.uuid)),
  }));
  return { cards: readCards(HAMI_REGISTER, records) };
}

type Fields = Record<string, unknown>;

/** Up to HAMi 2.7. */
function fromRecords(text: string): Fields[] {
  return splitRecords(HAMI_REGISTER, text, [7, 9]).map((fields, position) => {
    const [, slots, memoryMiB, cores, , numa, healthy, index = position] = fields.map(literal);
    return { uuid: fields[0], slots, memoryMiB, cores, type: fields[4], numa, healthy, index, mode: fields[8] };
  });
}

/** From HAMi 2.8, which leaves out zero values: a card with no `health` is unhealthy. */
function fromJson(text: string): Fields[] {
  const entries = parseJson(z.array(z.unknown()), text);
  if (!entries) throw new Malformed(`${HAMI_REGISTER} is not valid JSON`);
  return entries.map((entry) => {
    const fields = isRecord(entry) ? entry : {};
    const { id, count = 0, devmem, devcore = 0, type = "", numa = 0, health = false, index = 0, mode } = fields;
    return { uuid: id, slots: count, memoryMiB: devmem, cores: devcore, type, numa, healthy: health, index, mode };
  });
}
