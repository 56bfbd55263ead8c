import { z } from "zod";
import { int32, int64 } from "../fields.ts";

/** What dcgm-exporter reports. It is stored only when it has moved far, so that scraping causes no steady writes. */
export const measured = z.object({
  utilizationPercent: int32.optional(),
  memoryUsedMiB: int64.optional(),
});
export type Measured = z.infer<typeof measured>;
