import { expect, test } from "vitest";
import { MOST_EXPORTER_BYTES, readExporter } from "../../services/gpu/src/health/exporter.ts";
import { fuzz } from "./fuzz.ts";

const line = (metric: string, value: number, more = "") => `DCGM_${metric}{gpu="3",UUID="GPU-0a"${more}} ${value}`;

test("whatever an exporter answers, its figures can be stored", () =>
  fuzz(
    [
      `# TYPE DCGM_FI_DEV_GPU_UTIL gauge\n${line("FI_DEV_GPU_UTIL", 97, ',namespace="a",pod="b"')}\n${line("FI_DEV_FB_USED", 512)}\n`,
      line("FI_PROF_GR_ENGINE_ACTIVE", 0.25, ',GPU_I_ID="7",modelName="A \\"B\\" }"'),
    ],
    (text) => {
      const cards = readExporter(text);
      for (const { utilizationPercent = 0, memoryUsedMiB = 0 } of cards) {
        expect(utilizationPercent >= 0 && utilizationPercent <= 100).toBe(true);
        expect(memoryUsedMiB >= 0 && memoryUsedMiB < 2 ** 53).toBe(true);
      }
      return cards.length > 0;
    },
  ));

// A fault stops the work on its card, so a line that is damaged must not be taken for one, or for another card's.
test("a card has a fault only if a line says so in full", () =>
  fuzz(
    [
      line("FI_DEV_XID_ERRORS", 79),
      line("EXP_XID_ERRORS_COUNT", 1, ',xid="79"'),
      `${line("FI_DEV_ECC_DBE_VOL_TOTAL", 2)} 1700000000000`,
    ],
    (text) => {
      const failed = readExporter(text).filter(({ faults }) => faults.length > 0);
      for (const { index, faults } of failed) {
        if (!Number.isNaN(index)) expect(text).toMatch(new RegExp(`gpu="0*${index}"`));
        expect(text).toMatch(/\}\s*\+?[\d.]+(e[-+]?\d+)?(\s|$)/i);
        if (faults[0]!.reason === "Xid79") expect(text).toContain("79");
      }
      return failed.length > 0;
    },
  ));

test("more than 256 cards are refused, and a line of more than 65,536 characters is passed over", () => {
  const cards = (length: number) =>
    Array.from({ length }, (_, i) => `DCGM_FI_DEV_FB_USED{UUID="GPU-${i}"} 1`).join("\n");
  expect(readExporter(cards(256))).toHaveLength(256);
  expect(() => readExporter(cards(257))).toThrow("it lists more than 256 cards");
  expect(readExporter(cards(1).padEnd(65_536))).toHaveLength(1);
  expect(readExporter(cards(1).padEnd(65_537))).toEqual([]);
});

// At this size, work that grew with the square of the length would never end.
test.for([',a="', ",aaaa", "\\", "{", "} 1\nDCGM_{", "1"])("the longest answer, all of %j, gives no card", (piece) => {
  const long = `DCGM_{${piece.repeat(60_000 / piece.length)}} x\n`;
  expect(readExporter(long.repeat(MOST_EXPORTER_BYTES / long.length))).toEqual([]);
});
