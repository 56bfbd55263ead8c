import { progressOf, utilizationOf } from "@remuda/client/wording";
import type { WorkloadRow } from "../../../src/views/workloads.ts";
import { StateBadge } from "../../parts/badge.tsx";
import { type Column, TwoLines } from "../../parts/data-table.tsx";
import { Age, amount } from "../../parts/text.tsx";
import { WorkloadLink } from "../../parts/workload-link.tsx";

function placeOf({ kind, namespace, values, deleted }: WorkloadRow): string {
  const own =
    values &&
    Object.entries(values)
      .map((pair) => pair.join("="))
      .join(" ");
  return [own ?? kind, namespace, deleted && "deleted"].filter(Boolean).join(" · ");
}

export const COLUMNS: Column<WorkloadRow>[] = [
  {
    id: "name",
    title: "Name",
    sortBy: ({ name }) => name,
    cell: (row) => <TwoLines first={<WorkloadLink to={row} />} second={placeOf(row)} />,
  },
  {
    id: "state",
    title: "State",
    width: 130,
    sortBy: ({ state }) => state,
    cell: ({ state }) => <StateBadge state={state} />,
  },
  { id: "gpus", title: "GPUs", width: 68, numeric: true, sortBy: ({ gpus }) => gpus, cell: ({ gpus }) => amount(gpus) },
  {
    id: "util",
    title: "Util",
    width: 82,
    numeric: true,
    from: 640,
    sortBy: ({ measured }) => measured?.utilizationPercent,
    cell: utilizationOf,
  },
  { id: "queue", title: "Queue", width: 110, from: 760, sortBy: ({ queue }) => queue, cell: ({ queue }) => queue },
  {
    id: "user",
    title: "User",
    width: 130,
    from: 1080,
    sortBy: ({ user }) => user,
    cell: ({ user }) => <span title={user}>{user}</span>,
  },
  {
    id: "age",
    title: "Age",
    width: 64,
    numeric: true,
    from: 480,
    sortBy: ({ created }) => -Date.parse(created),
    cell: ({ created }) => <Age of={created} />,
  },
  {
    id: "detail",
    title: "Detail",
    from: 880,
    cell: (row) => <TwoLines first={progressOf(row) ?? row.reason} second={row.message} />,
  },
];
