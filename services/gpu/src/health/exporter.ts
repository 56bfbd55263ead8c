// Reads the metrics of NVIDIA's dcgm-exporter, which are in Prometheus' text format.
import type { Problem } from "@remuda/core/controller";
import { MOST_CARDS } from "../devices/report.ts";

/** What the exporter says of one card. A figure that it does not give is absent. */
export interface CardReading {
  uuid: string;
  /** Its place among the node's cards, as the driver counts them. */
  index: number;
  utilizationPercent?: number | undefined;
  memoryUsedMiB?: number | undefined;
  faults: Problem[];
  /** Its last Xid error of any kind, which hides the earlier ones. */
  lastXid?: number | undefined;
  /** As `namespace/name`. The exporter has them from the kubelet, which knows them only under the stock plugin and DRA. */
  pods: string[];
}

export const MOST_EXPORTER_BYTES = 4 * 2 ** 20;
const LONGEST_LINE = 64 * 1024;
/** A sample's value, which a timestamp may follow. */
const VALUE = /^[ \t]*(\+?\d{1,32}(?:\.\d{0,32})?(?:e[-+]?\d{1,3})?)(?:\s|$)/i;

/** The Xid errors after which a card needs a reset or a repair. The others are mostly a program's own. */
const HARDWARE_XIDS = new Map<number, string>([
  ...[48, 64, 95, 140].map((xid): [number, string] => [xid, "an uncorrectable memory error"]),
  ...[46, 62, 119, 120].map((xid): [number, string] => [xid, "a firmware error or timeout"]),
  ...[74, 144, 145, 146, 147, 148, 149, 150].map((xid): [number, string] => [xid, "an NVLink error"]),
  [79, "a fall off the bus"],
]);

interface Sample {
  metric: string;
  labels: Map<string, string>;
  value: number;
}

function samplesIn(text: string): Sample[] {
  return text.split("\n").flatMap((line) => {
    if (line.length > LONGEST_LINE) return [];
    const [open, close] = [line.indexOf("{"), line.lastIndexOf("}")];
    if (!line.startsWith("DCGM_") || open < 0 || close < open) return [];
    const pairs = line.slice(open, close).matchAll(/[{,] ?(\w+)="((?:[^"\\]|\\.)*)"/g);
    const labels = new Map([...pairs].map(([, name = "", value = ""]) => [name, value]));
    const value = Number(VALUE.exec(line.slice(close + 1))?.[1]);
    // DCGM marks a field that it cannot read with a number near the largest of its type.
    return value >= 0 && value < 0x7ffffff0 ? { metric: line.slice(0, open), labels, value } : [];
  });
}

/** NaN for any other text. `Number` would take an empty label for card 0. */
function wholeNumber(label = ""): number {
  return /^\d{1,9}$/.test(label) ? Number(label) : Number.NaN;
}

function faultIn({ metric, labels, value }: Sample): Problem | undefined {
  if (value === 0) return undefined;
  if (metric === "DCGM_FI_DEV_ROW_REMAP_FAILURE")
    return { reason: "RowRemapFailure", message: "it could not replace a row of memory that has failed" };
  if (metric === "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL")
    return { reason: "UncorrectableEcc", message: "it has had double-bit ECC errors since it was last reset" };
  const xid =
    metric === "DCGM_FI_DEV_XID_ERRORS"
      ? value
      : metric === "DCGM_EXP_XID_ERRORS_COUNT" && wholeNumber(labels.get("xid"));
  const meaning = xid && HARDWARE_XIDS.get(xid);
  return meaning ? { reason: `Xid${xid}`, message: `its driver reported ${meaning} (Xid ${xid})` } : undefined;
}

export function readExporter(text: string): CardReading[] {
  const byCard = new Map<string, Sample[]>();
  for (const sample of samplesIn(text)) {
    const uuid = sample.labels.get("UUID");
    if (uuid)
      byCard
        .set(uuid, byCard.get(uuid) ?? [])
        .get(uuid)
        ?.push(sample);
    if (byCard.size > MOST_CARDS) throw new Error(`it lists more than ${MOST_CARDS} cards`);
  }
  return [...byCard].map(([uuid, samples]) => readCard(uuid, samples));
}

/** Under MIG a card has a series for each instance, and a shared one may have a series for each pod. */
function readCard(uuid: string, samples: readonly Sample[]): CardReading {
  const byInstance = (name: string): number[] => {
    const own = samples.filter(({ metric }) => metric === name);
    return [...new Map(own.map(({ labels, value }) => [labels.get("GPU_I_ID"), value])).values()];
  };
  const busy = [
    ...byInstance("DCGM_FI_DEV_GPU_UTIL"),
    ...byInstance("DCGM_FI_PROF_GR_ENGINE_ACTIVE").map((part) => 100 * part),
  ];
  const memory = byInstance("DCGM_FI_DEV_FB_USED");
  const pods = samples.flatMap(({ labels }) =>
    labels.get("pod") ? `${labels.get("namespace")}/${labels.get("pod")}` : [],
  );
  return {
    uuid,
    index: wholeNumber(samples[0]?.labels.get("gpu")),
    utilizationPercent:
      busy.length > 0
        ? Math.min(
            busy.reduce((a, b) => Math.max(a, b)),
            100,
          )
        : undefined,
    memoryUsedMiB: memory.length > 0 ? memory.reduce((a, b) => a + b) : undefined,
    faults: samples.flatMap((sample) => faultIn(sample) ?? []),
    lastXid: byInstance("DCGM_FI_DEV_XID_ERRORS").find(Boolean),
    pods: [...new Set(pods)].sort(),
  };
}
