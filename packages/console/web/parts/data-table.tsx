import { useElementSize } from "@mantine/hooks";
import { type ColumnDef, getCoreRowModel, getSortedRowModel, useReactTable } from "@tanstack/react-table";
import { ArrowDown, ArrowUp } from "lucide-react";
import { memo, type ReactNode, useCallback, useMemo, useRef } from "react";
import { useQueryString } from "../data/address.ts";
import classes from "./parts.module.css";
import { useRowsInView } from "./use-rows-in-view.ts";

export interface Column<Row> {
  id: string;
  title: string;
  cell: (row: Row) => ReactNode;
  /** Without it, the column cannot be sorted by. */
  sortBy?: (row: Row) => string | number | undefined;
  /** In pixels. The columns that have none share the rest. */
  width?: number;
  /** It is left out of a table that is narrower than this. */
  from?: number;
  /** It is left out of a table that is at least this wide. */
  below?: number;
  numeric?: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  /** The same array at each render. */
  columns: readonly Column<Row>[];
  rowHeight?: number;
}

const NATURAL = new Intl.Collator("en", { numeric: true });

function compare(a: unknown, b: unknown): number {
  return typeof a === "number" && typeof b === "number" ? a - b : NATURAL.compare(String(a), String(b));
}

function definitionOf<Row>({ id, sortBy }: Column<Row>): ColumnDef<Row> {
  return {
    id,
    accessorFn: (row) => sortBy?.(row),
    sortUndefined: "last",
    sortingFn: (a, b) => compare(a.getValue(id), b.getValue(id)),
  };
}

/** A table of any length, of which only the rows in view are drawn. Its order is in the address, as `sort=-gpus`. */
export function DataTable<Row extends { key: string }>({
  label,
  rows,
  columns,
  rowHeight = 40,
}: Props<Row>): ReactNode {
  const [{ sort = "" }, change] = useQueryString();
  const sorting = useMemo(
    () =>
      columns
        .filter(({ id, sortBy }) => sortBy && id === sort.replace(/^-/, ""))
        .map(({ id }) => ({ id, desc: sort !== id })),
    [columns, sort],
  );
  const table = useReactTable({
    data: rows,
    columns: useMemo(() => columns.map(definitionOf), [columns]),
    state: { sorting },
    autoResetAll: false,
    getCoreRowModel: getCoreRowModel(),
    getSortedRowModel: getSortedRowModel(),
  });
  // The library makes an object for each row, which a table in its own order can do without.
  const sorted = sorting.length > 0 ? table.getRowModel().rows : undefined;
  const { ref, width } = useElementSize();
  const room = width || innerWidth;
  const shown = useMemo(
    () => columns.filter(({ from = 0, below = Infinity }) => room >= from && room < below),
    [columns, room],
  );
  const body = useRef<HTMLTableSectionElement>(null);
  const { indexes, before, after } = useRowsInView(
    body,
    rows.length,
    useCallback(() => rowHeight, [rowHeight]),
    12,
  );

  return (
    <table ref={ref} className={classes.table} aria-label={label} aria-rowcount={rows.length + 1}>
      <thead>
        <tr aria-rowindex={1}>
          {shown.map(({ id, title, sortBy, width, numeric }) => (
            <th
              key={id}
              scope="col"
              style={{ width }}
              data-numeric={numeric}
              aria-sort={sort === id ? "ascending" : sort === `-${id}` ? "descending" : undefined}
            >
              {sortBy ? (
                <button
                  type="button"
                  onClick={() => change({ sort: sort === id ? `-${id}` : sort === `-${id}` ? undefined : id })}
                >
                  {title}
                  {sort === id && <ArrowUp size={12} />}
                  {sort === `-${id}` && <ArrowDown size={12} />}
                </button>
              ) : (
                title
              )}
            </th>
          ))}
        </tr>
      </thead>
      <tbody ref={body}>
        <tr aria-hidden style={{ height: before }} />
        {indexes.map((index) => {
          const row = sorted ? sorted[index]?.original : rows[index];
          return row && <TableRow key={row.key} row={row} index={index} columns={shown} height={rowHeight} />;
        })}
        <tr aria-hidden style={{ height: after }} />
      </tbody>
    </table>
  );
}

function Cells<Row>({
  row,
  index,
  columns,
  height,
}: {
  row: Row;
  index: number;
  columns: readonly Column<Row>[];
  height: number;
}): ReactNode {
  return (
    <tr aria-rowindex={index + 2} style={{ height }}>
      {columns.map(({ id, cell, numeric }) => (
        <td key={id} data-numeric={numeric}>
          {cell(row)}
        </td>
      ))}
    </tr>
  );
}

// memo() loses a component's type parameter.
const TableRow = memo(Cells) as typeof Cells;

/** A cell of two lines, of which the second is the lesser. */
export function TwoLines({ first, second }: { first: ReactNode; second: string | undefined }): ReactNode {
  return (
    <>
      <div className={classes.line}>{first}</div>
      <div className={classes.line} data-lesser title={second}>
        {second}
      </div>
    </>
  );
}
