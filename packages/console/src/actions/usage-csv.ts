import { type CsvColumn, csv, rounded, type UsageRow } from "@remuda/client";
import { ACTIVITIES } from "@remuda/core/resources";
import { usage, usageParams } from "../views/usage.ts";
import type { Action } from "./action.ts";

const DIGITS = 6;

/** The columns of `remuda usage -o csv`, and then the hours of each activity. */
export const usageCsv: Action<typeof usageParams, { csv: string }> = {
  params: usageParams,
  async run(context, params) {
    const { columns, items, hasPrices } = await usage.read(context, params);
    const all: CsvColumn<UsageRow>[] = [
      ...columns.map((key): CsvColumn<UsageRow> => ({ title: key, cell: (row) => row[key] })),
      { title: "GPU hours", cell: (row) => rounded(row.gpuHours, DIGITS) },
      { title: "Cost", cell: ({ cost }) => cost && rounded(cost, DIGITS), when: hasPrices },
      ...ACTIVITIES.map(
        (title): CsvColumn<UsageRow> => ({ title, cell: ({ split }) => split && rounded(split[title], DIGITS) }),
      ),
    ];
    return { csv: `${csv(items, all)}\n` };
  },
};
