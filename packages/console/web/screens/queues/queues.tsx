import { Group, Text } from "@mantine/core";
import { CircleCheck, CornerDownRight } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import type { Queues, WaitingRow } from "../../../src/views/queues.ts";
import { useLinks, useNamespace, useQueryString } from "../../data/address.ts";
import { useView } from "../../data/use-view.ts";
import { type Column, DataTable, TwoLines } from "../../parts/data-table.tsx";
import { Legend } from "../../parts/meter.tsx";
import { Notice } from "../../parts/notice.tsx";
import { Page } from "../../parts/page.tsx";
import { Panel } from "../../parts/panel.tsx";
import { QuerySelect } from "../../parts/query-input.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { Age, amount, Starts } from "../../parts/text.tsx";
import { WorkloadLink } from "../../parts/workload-link.tsx";
import { NoQueues, QUOTA_SERIES, type Queue, QuotaMeter, scaleOf } from "./quota.tsx";

export function QueuesScreen(): ReactNode {
  const viewed = useView("queues", { namespace: useNamespace() });
  return (
    <Page title="Queues" about="What each team is guaranteed, what it holds, and who is next">
      <Loaded of={viewed} what="the queues">
        {(value) =>
          value.queues.length === 0 ? (
            <Panel>
              <NoQueues />
            </Panel>
          ) : (
            <>
              <Tree {...value} />
              <WaitingList {...value} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function QueueName({ queue: { name, depth, namespaces, hasChildren } }: { queue: Queue }): ReactNode {
  const links = useLinks();
  return (
    <Group
      gap={4}
      wrap="nowrap"
      pl={Math.max(depth - 1, 0) * 16}
      title={namespaces.length > 0 ? `Namespaces: ${namespaces.join(", ")}` : undefined}
    >
      {depth > 0 && (
        <CornerDownRight
          size={14}
          color="var(--muted)"
          aria-label={`Level ${depth + 1}`}
          role="img"
          style={{ flex: "none" }}
        />
      )}
      {hasChildren && namespaces.length === 0 ? (
        <b>{name}</b>
      ) : (
        <Link to={links.to("/workloads", { queue: name })} style={{ fontWeight: 600 }}>
          {name}
        </Link>
      )}
    </Group>
  );
}

const optional = (value: number | undefined, absent: string): string => (value === undefined ? absent : amount(value));

function Tree({ queues }: Queues): ReactNode {
  const whole = scaleOf(queues);
  const columns = useMemo(
    (): Column<Queue>[] => [
      { id: "name", title: "Queue", cell: (queue) => <QueueName queue={queue} /> },
      { id: "bar", title: "Use", from: 820, cell: (queue) => <QuotaMeter queue={queue} whole={whole} /> },
      { id: "used", title: "Holds", width: 68, numeric: true, cell: ({ used }) => <b>{amount(used)}</b> },
      { id: "guaranteed", title: "Guarantee", width: 96, numeric: true, cell: ({ guaranteed }) => amount(guaranteed) },
      {
        id: "borrowed",
        title: "Borrowed",
        width: 88,
        numeric: true,
        from: 560,
        cell: ({ borrowed }) => amount(borrowed),
      },
      {
        id: "fair",
        title: "Fair share",
        width: 88,
        numeric: true,
        from: 560,
        cell: ({ fairShare }) => optional(fairShare, "–"),
      },
      { id: "limit", title: "Limit", width: 66, numeric: true, cell: ({ limit }) => optional(limit, "none") },
      {
        id: "waiting",
        title: "Waiting",
        width: 150,
        numeric: true,
        from: 680,
        cell: ({ waiting, waitingGpus }) => (waiting ? `${amount(waiting)} (${amount(waitingGpus)} GPUs)` : "0"),
      },
    ],
    [whole],
  );
  return (
    <>
      {queues.map(
        ({ name, problem }) =>
          problem && (
            <Notice key={name} tone="bad" title={`Queue ${name} is not ready`}>
              {problem}
            </Notice>
          ),
      )}
      <Panel
        flush
        title="Quotas, in GPUs"
        aside={
          <Group visibleFrom="md">
            <Legend series={QUOTA_SERIES} />
          </Group>
        }
      >
        <DataTable label="Quotas" rows={queues.map((queue) => ({ ...queue, key: queue.name }))} columns={columns} />
      </Panel>
    </>
  );
}

const WAITING: Column<WaitingRow>[] = [
  { id: "queue", title: "Queue", width: 130, from: 720, cell: ({ queue }) => queue },
  { id: "place", title: "Place", width: 66, numeric: true, cell: ({ position }) => amount(position) },
  {
    id: "workload",
    title: "Workload",
    cell: ({ workload, namespace, queue }) =>
      workload ? (
        <TwoLines
          first={<WorkloadLink to={workload} />}
          second={[workload.namespace, workload.user].filter(Boolean).join(" · ")}
        />
      ) : (
        <TwoLines first={`Work of ${namespace ?? "another namespace"}`} second={queue} />
      ),
  },
  {
    id: "reason",
    title: "Why",
    width: 130,
    from: 560,
    below: 940,
    cell: ({ workload }) => <span title={workload?.message}>{workload?.reason}</span>,
  },
  { id: "gpus", title: "GPUs", width: 56, numeric: true, cell: ({ gpus }) => amount(gpus) },
  {
    id: "since",
    title: "Waited",
    width: 72,
    numeric: true,
    from: 680,
    cell: ({ workload }) => workload?.since && <Age of={workload.since} />,
  },
  { id: "starts", title: "Starts", width: 92, cell: (row) => <Starts {...row} /> },
  {
    id: "why",
    title: "Why",
    width: 420,
    from: 940,
    cell: ({ workload }) => <TwoLines first={workload?.reason} second={workload?.message} />,
  },
];

function WaitingList({ queues, items }: Queues): ReactNode {
  const [{ queue }] = useQueryString();
  const rows = useMemo(() => items.filter((row) => !queue || row.queue === queue), [items, queue]);
  const leaves = queues.filter(({ hasChildren, namespaces }) => !hasChildren || namespaces.length > 0);
  const total = leaves.reduce(
    (sum, each) => sum + (each.hasChildren || (queue && each.name !== queue) ? 0 : each.waiting),
    0,
  );
  return (
    <Panel
      flush
      title="Waiting, in order"
      aside={<QuerySelect name="queue" label="Queue" any="Every queue" values={leaves.map(({ name }) => name)} />}
    >
      {rows.length > 0 && <DataTable label="Waiting workloads" rows={rows} columns={WAITING} rowHeight={50} />}
      {rows.length + total === 0 && (
        <Empty icon={CircleCheck} title="Nobody waits">
          A workload that asks for more GPUs than are free takes its place here.
        </Empty>
      )}
      {total > rows.length && (
        <Text size="sm" c="dimmed" p="md">
          {amount(total - rows.length)} more wait, whose places are not published. Workloads lists them.
        </Text>
      )}
    </Panel>
  );
}
