import { escapeUnsafe } from "../safe-text.ts";

export interface CsvColumn<Row> {
  title: string;
  cell: (row: Row) => string | number | undefined;
  /** False leaves the column out. */
  when?: boolean;
}

export function csv<Row>(rows: readonly Row[], all: readonly CsvColumn<Row>[]): string {
  const columns = all.filter(({ when }) => when !== false);
  const lines = [
    columns.map(({ title }) => csvField(title.replace(/^[^:]*/, (name) => name.toLowerCase().replaceAll(" ", "_")))),
    ...rows.map((row) => columns.map(({ cell }) => csvField(cell(row)))),
  ];
  return lines.map((line) => line.join(",")).join("\n");
}

function csvField(cell: string | number = ""): string {
  if (typeof cell === "number") return String(cell);
  // A spreadsheet would run text that starts like a formula.
  const text = escapeUnsafe(cell).replace(/^(?=\s*[=+\-@])/, "'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
