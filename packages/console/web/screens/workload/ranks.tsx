import { Text } from "@mantine/core";
import { type ReactNode, useContext, useMemo } from "react";
import { Link } from "react-router";
import type { PresentWorkload, Rank } from "../../../src/views/workload.ts";
import { SessionContext, useLinks, useQueryString } from "../../data/address.ts";
import { StateBadge } from "../../parts/badge.tsx";
import { type Column, DataTable } from "../../parts/data-table.tsx";
import { Panel } from "../../parts/panel.tsx";
import { Empty } from "../../parts/states.tsx";

function LogLink({ rank: { replica, pod } }: { rank: Rank }): ReactNode {
  const [links, [query]] = [useLinks(), useQueryString()];
  return (
    <Link
      to={links.to("", { ...query, tab: "logs", rank: replica, attempt: undefined })}
      title={`The log of pod ${pod}`}
    >
      {replica}
    </Link>
  );
}

export function NodeLink({ node }: { node: string | undefined }): ReactNode {
  const [links, session] = [useLinks(), useContext(SessionContext)];
  return node && session?.seesAll ? (
    <Link to={links.to("/gpus", { node })} title={node}>
      {node}
    </Link>
  ) : (
    <span title={node}>{node ?? "–"}</span>
  );
}

export function Ranks({ workload: { items, isPlain, explanation } }: { workload: PresentWorkload }): ReactNode {
  const columns = useMemo(
    (): Column<Rank>[] => [
      { id: "rank", title: "Rank", width: 62, from: 400, sortBy: ({ rank }) => rank, cell: ({ rank }) => rank ?? "–" },
      { id: "replica", title: "Replica", cell: (rank) => (isPlain ? rank.replica : <LogLink rank={rank} />) },
      { id: "node", title: "Node", sortBy: ({ node }) => node, cell: ({ node }) => <NodeLink node={node} /> },
      {
        id: "state",
        title: "State",
        width: 140,
        sortBy: ({ state }) => state,
        cell: ({ state }) => <StateBadge state={state} />,
      },
      { id: "restarts", title: "Restarts", width: 84, numeric: true, from: 520, cell: ({ restarts }) => restarts },
    ],
    [isPlain],
  );
  const { pods, state } = explanation;
  return (
    <Panel
      flush
      title="Ranks"
      aside={
        pods.total > 0 && (
          <Text size="sm" c="dimmed">
            {pods.ready} of {pods.total} pods ready
          </Text>
        )
      }
    >
      {items.length > 0 ? (
        <DataTable label="Ranks" rows={items} columns={columns} />
      ) : (
        <Empty title="It has no pods">
          {state === "Queued" ? "They are made once all of its GPUs are booked." : undefined}
        </Empty>
      )}
    </Panel>
  );
}
