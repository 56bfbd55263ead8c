import { useWindowVirtualizer } from "@tanstack/react-virtual";
import { type RefObject, useLayoutEffect, useState } from "react";

export interface RowsInView {
  indexes: number[];
  /** The height of the rows that are left out on each side, in pixels. */
  before: number;
  after: number;
}

/** Which rows of a long list are near the window. `heightOf` must change whenever any height does. */
export function useRowsInView(
  list: RefObject<HTMLElement | null>,
  count: number,
  heightOf: (index: number) => number,
  overscan: number,
): RowsInView {
  const [top, setTop] = useState(0);
  // Whatever lies above the list may have grown.
  useLayoutEffect(() => setTop(Math.round((list.current?.getBoundingClientRect().top ?? 0) + scrollY)));
  const rows = useWindowVirtualizer({
    count,
    estimateSize: heightOf,
    overscan,
    scrollMargin: top,
    useFlushSync: false,
  });
  useLayoutEffect(() => rows.measure(), [rows, heightOf]);
  const shown = rows.getVirtualItems();
  return {
    indexes: shown.map(({ index }) => index),
    before: (shown[0]?.start ?? top) - top,
    after: rows.getTotalSize() - ((shown.at(-1)?.end ?? top) - top),
  };
}
