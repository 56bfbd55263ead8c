import { type DeviceStatus, type DraDevice, nameSuffix } from "@remuda/core/resources";
import { z } from "zod";

export type Source = NonNullable<DeviceStatus["source"]>;

/** One card, as its node's plugin or driver reports it. */
export interface Reported {
  /** Of its GPUDevice. */
  name: string;
  uuid?: string | undefined;
  index: number;
  /** Vendor and model, such as `NVIDIA-NVIDIA A10`. */
  type: string;
  slots: number;
  memoryMiB: number;
  cores: number;
  numa: number;
  healthy: boolean;
  /** Open to no new pods, although it works. */
  closed?: boolean;
  /** Set if pods are booked on its node by count, and not on this card: what they ask for. It is closed too. */
  countedAs?: string[];
  /** Who made it, if not NVIDIA. */
  vendor?: string;
  /** Under DRA, `<pool>/<device>`. */
  address?: string;
  /** Under DRA, what selectors choose it by. */
  device?: DraDevice | undefined;
}

/** What one pod takes of one card. */
export interface Portion {
  memoryMiB: number;
  cores: number;
}

export interface Report {
  cards: Reported[];
  /** Whether the node advertises none of them as a card, so that no pod could be given one. */
  offersNoCard?: boolean | undefined;
  /** Whether each unit of `nvidia.com/gpu` is a time slice. */
  timeSliced?: boolean | undefined;
  /** The cards that one unit of each counted resource is here. */
  gpusPerUnit?: Record<string, number> | undefined;
  /** The node offers no card at all. `absent` if it has forgotten its plugin, and `silent` until then. */
  pluginDown?: "silent" | "absent" | undefined;
}

/** An inventory or allocation that cannot be read. It concerns one node and no other. */
export class Malformed extends Error {
  override readonly name = "Malformed";
}

const amount = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);

const card = z.object({
  uuid: z.string().regex(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/i, "is no UUID"),
  index: amount,
  type: z
    .string()
    .max(256)
    .transform((type) => type.toWellFormed()),
  slots: amount,
  memoryMiB: amount.min(1),
  cores: amount,
  numa: z.int().min(-1).max(1024),
  healthy: z.boolean(),
  closed: z.boolean().default(false),
});

export const MOST_CARDS = 256;
const LONGEST_REGISTER = 128 * 1024;

/** The annotation in which a plugin lists its node's cards. */
export function registerIn(annotations: Readonly<Record<string, string>> | undefined, key: string): string {
  const text = annotations?.[key] ?? "";
  if (text.length > LONGEST_REGISTER) throw new Malformed(`${key} is longer than ${LONGEST_REGISTER} characters`);
  return text.trim();
}

/** For a card of which only its place in a count is known. */
export function ordinalName(node: string, index: number): string {
  return `${node.length > 240 ? `${node.slice(0, 230)}x-${nameSuffix(node)}` : node}-gpu-${index}`;
}

/** Checks the cards that `where` lists by UUID. */
export function readCards(where: string, records: readonly unknown[]): Reported[] {
  if (records.length > MOST_CARDS) throw new Malformed(`${where} lists more than ${MOST_CARDS} cards`);
  const names = new Set<string>();
  return records.map((record, i) => {
    const { data, error } = card.safeParse(record);
    if (!data)
      throw new Malformed(`${where}, card ${i}: ${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
    const name = data.uuid.toLowerCase();
    if (names.has(name)) throw new Malformed(`${where} lists ${data.uuid} twice`);
    names.add(name);
    return { ...data, name };
  });
}

/** The fields of each `a,b,c:` record, which must be one of `lengths` long. */
export function splitRecords(where: string, text: string, lengths: readonly number[]): string[][] {
  const records = text.split(":").filter((record) => record.trim() !== "");
  return records.map((record, i) => {
    const fields = record.split(",").map((field) => field.trim());
    if (lengths.includes(fields.length)) return fields;
    throw new Malformed(`${where}, card ${i}: has ${fields.length} fields, and needs ${lengths.join(" or ")}`);
  });
}

/** A field's number or truth. Other text is passed on, for the check to refuse. */
export function literal(text: string | undefined): unknown {
  if (text === "true" || text === "false") return text === "true";
  return /^-?\d+$/.test(text ?? "") ? Number(text) : text;
}
