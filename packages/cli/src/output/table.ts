import { type Colour, paint, plain } from "./text.ts";

export { csv } from "@remuda/client";

export type Cell = string | number | undefined;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => Cell;
  colour?: (text: string) => Colour | undefined;
  /** False leaves the column out. */
  when?: boolean;
}

/** A table that is printed a few rows at a time. A column widens for a longer cell, and stays so. */
export class GrowingTable<Row> {
  private readonly columns: Column<Row>[];
  private widths: number[] | undefined;

  constructor(all: readonly Column<Row>[]) {
    this.columns = all.filter(({ when }) => when !== false);
  }

  /** Whether it shows each of these columns that is not left out. */
  shows(wanted: readonly Column<Row>[]): boolean {
    return wanted.every(({ title, when }) => when === false || this.columns.some((column) => column.title === title));
  }

  /** The lines of these rows, below the titles if they are the first. */
  add(rows: readonly Row[]): string {
    const { columns } = this;
    const titles = this.widths ? [] : [columns.map(({ title }) => plain(title).toUpperCase())];
    const texts = [...titles, ...rows.map((row) => columns.map(({ cell }) => plain(String(cell(row) ?? "")) || "-"))];
    const widths = columns.map((_, i) =>
      texts.reduce((widest, line) => Math.max(widest, line[i]?.length ?? 0), this.widths?.[i] ?? 0),
    );
    this.widths = widths;
    const layOut = (text: string, x: number, y: number): string =>
      paint(y >= titles.length ? columns[x]?.colour?.(text) : undefined, text) +
      " ".repeat((widths[x] ?? 0) - text.length);
    const lines = texts.map((line, y) => line.map((text, x) => layOut(text, x, y)).join("   "));
    return lines.map((line) => line.trimEnd()).join("\n");
  }
}

export function table<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string {
  return new GrowingTable(columns).add(rows);
}
