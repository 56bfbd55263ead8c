import { useElementSize } from "@mantine/hooks";
import type { MappedNode } from "@remuda/client";
import { type ReactNode, useCallback, useMemo, useRef } from "react";
import { counted } from "../../parts/text.tsx";
import { useRowsInView } from "../../parts/use-rows-in-view.ts";
import type { Painter } from "./colouring.ts";
import classes from "./gpus.module.css";
import { type Choose, NodeTile, tileHeight } from "./node-tile.tsx";

const TILE_WIDTH = 250;
const GAP = 10;
const HEADING_HEIGHT = 34;

type Row = { key: string; height: number; nodes: MappedNode[]; domain?: string };

/** Each domain is a heading and then its nodes, `across` to a row. The nodes come in order of their domains. */
function rowsOf(nodes: readonly MappedNode[], across: number): Row[] {
  const domains = new Map<string, MappedNode[]>();
  for (const node of nodes) {
    const domain = node.domains.filter(Boolean).join(" › ");
    if (!domains.get(domain)?.push(node)) domains.set(domain, [node]);
  }
  return [...domains].flatMap(([domain, own]) => [
    {
      key: domain,
      height: HEADING_HEIGHT,
      nodes: own,
      domain: domain || (domains.size > 1 ? "No topology label" : "All nodes"),
    },
    ...Array.from({ length: Math.ceil(own.length / across) }, (_, i) => {
      const some = own.slice(i * across, (i + 1) * across);
      return {
        key: `${domain}/${i}`,
        height: GAP + tileHeight(Math.max(...some.map(({ cards }) => cards.length))),
        nodes: some,
      };
    }),
  ]);
}

export function NodeMap({
  nodes,
  paint,
  choose,
}: {
  nodes: readonly MappedNode[];
  paint: Painter;
  choose: Choose;
}): ReactNode {
  const { ref, width } = useElementSize<HTMLDivElement>();
  const across = Math.max(Math.floor((width + GAP) / (TILE_WIDTH + GAP)), 1);
  const rows = useMemo(() => (width ? rowsOf(nodes, across) : []), [nodes, across, width]);
  const list = useRef<HTMLDivElement>(null);
  const { indexes, before, after } = useRowsInView(
    list,
    rows.length,
    useCallback((i) => rows[i]?.height ?? 0, [rows]),
    4,
  );
  return (
    <div ref={ref}>
      <div ref={list} style={{ paddingTop: before, paddingBottom: after }}>
        {indexes
          .flatMap((i) => rows[i] ?? [])
          .map(({ key, height, nodes: own, domain }) =>
            domain ? (
              <h2 key={key} className={classes.domain} style={{ height }}>
                {domain}{" "}
                <span>
                  {counted(own.length, "node")},{" "}
                  {counted(own.flatMap(({ cards }) => cards).filter(({ use }) => use === "free").length, "free card")}
                </span>
              </h2>
            ) : (
              <div key={key} className={classes.row} style={{ height, gridTemplateColumns: `repeat(${across}, 1fr)` }}>
                {own.map((node) => (
                  <NodeTile key={node.name} node={node} paint={paint} choose={choose} />
                ))}
              </div>
            ),
          )}
      </div>
    </div>
  );
}
