// Which cards have a hardware fault, and what follows for their node.
import { type CardFault, type GpuDevice, IGNORE_FAULT, type Node, timestamp } from "@remuda/core/resources";
import type { Reported } from "../devices/report.ts";
import type { CardReading } from "./exporter.ts";

/** NVSentinel's, and that of EKS's node monitoring agent. */
export const FAULT_CONDITIONS = [
  "GpuMemWatch",
  "GpuNvlinkWatch",
  "GpuPcieWatch",
  "GpuThermalWatch",
  "GpuPowerWatch",
  "GpuInforomWatch",
  "GpuDriverWatch",
  "SysLogsXIDError",
  "SysLogsSXIDError",
  "SysLogsGPUFallenOff",
  "AcceleratedHardwareReady=False",
];

type CardIdentity = Pick<Reported, "uuid" | "index">;

/** A card of the stock plugin has no UUID here, so it stands for the one that has its number. */
export function readingOf(
  { uuid, index }: CardIdentity,
  readings: readonly CardReading[] | undefined,
): CardReading | undefined {
  return readings?.find((each) => (uuid ? each.uuid.toLowerCase() === uuid.toLowerCase() : each.index === index));
}

export interface FaultFacts {
  device: GpuDevice;
  card: CardIdentity;
  node: Node;
  /** Undefined while no exporter answers for it. */
  reading: CardReading | undefined;
  /** Each is a type of condition, with `=False` if that is the status of a fault. */
  conditions: readonly string[];
}

export function faultOf({ device, card, node, reading, conditions }: FaultFacts, now: Date): CardFault | undefined {
  const stored = device.status?.fault;
  const ignored = device.metadata.annotations?.[IGNORE_FAULT]?.split(",").map((reason) => reason.trim()) ?? [];
  const fault = [...exporterFaults(device, reading), ...conditionFaults(node, card, conditions)].find(
    ({ reason }) => !ignored.includes(reason),
  );
  const pods = !card.uuid && reading?.pods.length ? reading.pods : stored?.pods;
  const since = (stored?.reason === fault?.reason && stored?.since) || timestamp(now);
  return fault && { ...fault, since, pods };
}

function exporterFaults({ status }: GpuDevice, reading: CardReading | undefined): CardFault[] {
  const stored = status?.fault?.from === "Exporter" ? status.fault : undefined;
  // A card that has failed may take the exporter down with it.
  if (!reading) return stored ? [stored] : [];

  const read = reading.faults.map((fault): CardFault => {
    // An exporter repeats an error for as long as it or the driver runs, so one that it begins with may be weeks old.
    const mayBeOld = !status?.measured && !stored && fault.reason !== "RowRemapFailure";
    return fault.reason === stored?.reason ? stored : { ...fault, from: "Exporter", mayBeOld: mayBeOld || undefined };
  });
  // The driver follows a grave Xid with harmless ones, as it stops the card's processes.
  const isHidden = stored?.reason.startsWith("Xid") && reading.lastXid !== undefined;
  return stored && isHidden ? [...read, stored] : read;
}

/** A condition concerns every card of its node, unless its message names some as `GPU:3` or by UUID. */
function conditionFaults(node: Node, { uuid, index }: CardIdentity, watched: readonly string[]): CardFault[] {
  return (node.status?.conditions ?? []).flatMap(({ type, status, reason = "", message = "" }) => {
    if (!watched.includes(`${type}=${status}`) && !(status === "True" && watched.includes(type))) return [];
    const indexes = [...message.matchAll(/\bGPU:(\d+)/g)].map(([, number]) => Number(number));
    const uuids: string[] = (uuid && message.toLowerCase().match(/\bgpu-[0-9a-f-]{36}/g)) || [];
    const isNamed = indexes.includes(index) || uuids.includes(uuid?.toLowerCase() ?? "");
    if (indexes.length + uuids.length > 0 && !isNamed) return [];
    return {
      reason: type,
      message: `its node has the condition ${type}: ${(message || reason).slice(0, 300)}`,
      from: "NodeCondition",
    };
  });
}
