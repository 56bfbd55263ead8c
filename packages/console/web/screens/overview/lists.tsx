import { Group, Text, VisuallyHidden } from "@mantine/core";
import { gistOf, placeOf } from "@remuda/client/wording";
import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import { type ReactNode } from "react";
import { Link } from "react-router";
import type { Concern } from "../../../src/views/attention.ts";
import type { Overview } from "../../../src/views/overview.ts";
import { useLinks, useQueryString } from "../../data/address.ts";
import { Legend } from "../../parts/meter.tsx";
import { Panel, Rows } from "../../parts/panel.tsx";
import { Empty } from "../../parts/states.tsx";
import { Age, amount, counted, Starts } from "../../parts/text.tsx";
import { WorkloadLink } from "../../parts/workload-link.tsx";
import { NoQueues, QUOTA_SERIES, QuotaMeter, scaleOf } from "../queues/quota.tsx";

const SHOWN = 6;
const MOST_TEAMS = 5;

function Entry({ first, aside, children }: { first: ReactNode; aside?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <li>
      <Group justify="space-between" gap="xs" wrap="nowrap" align="baseline">
        <div>{first}</div>
        <Text size="xs" c="dimmed" flex="none">
          {aside}
        </Text>
      </Group>
      <Text size="xs" c="dimmed" lineClamp={2}>
        {children}
      </Text>
    </li>
  );
}

export function Waiting({ first, total, gpus }: Overview["waiting"]): ReactNode {
  const links = useLinks();
  return (
    <Panel
      flush
      title="Waiting"
      aside={
        total > 0 && (
          <Link to={links.to("/queues")}>
            {amount(total)} for {counted(gpus, "GPU")}
          </Link>
        )
      }
    >
      {total === 0 && <Empty icon={CircleCheck} title="Nobody waits" />}
      <Rows>
        {first.map((row) => (
          <Entry
            key={`${row.namespace}/${row.kind}/${row.name}`}
            first={<WorkloadLink to={row} />}
            aside={
              <>
                {counted(row.gpus, "GPU")} ·{" "}
                {row.start?.startsAt ? (
                  <>
                    starts <Starts {...row.start} />
                  </>
                ) : (
                  <>
                    for <Age of={row.since ?? row.created} />
                  </>
                )}
              </>
            }
          >
            {row.user ?? row.namespace}: {row.message}
          </Entry>
        ))}
      </Rows>
    </Panel>
  );
}

export function JustFailed({ first, total }: Overview["failed"]): ReactNode {
  const all = useLinks().to("/workloads", { state: "Failed" });
  return (
    <Panel flush title="Just failed" aside={total > 0 && <Link to={all}>{amount(total)} in the last day</Link>}>
      {total === 0 && <Empty icon={CircleCheck} title="Nothing has failed in the last day" />}
      <Rows>
        {first.map((row) => (
          <Entry
            key={`${row.namespace}/${row.kind}/${row.name}`}
            first={<WorkloadLink to={row} />}
            aside={
              <>
                <Age of={row.since ?? row.created} /> ago
              </>
            }
          >
            {row.user ?? row.namespace}:{" "}
            {row.failure ? `${row.failure.cause}${placeOf(row.failure)}: ${gistOf(row.failure)}` : row.message}
          </Entry>
        ))}
      </Rows>
    </Panel>
  );
}

export function Attention({ first, total }: Overview["concerns"]): ReactNode {
  const [links, [query]] = [useLinks(), useQueryString()];
  const addressOf = ({ at }: Concern): string =>
    "node" in at ? links.to("/gpus", at) : "queue" in at ? links.to("/queues", at) : links.workload(at.workload);
  const shown = query.attention ? first : first.slice(0, SHOWN);
  const toggle = links.to("/", { ...query, attention: query.attention ? undefined : "all" });
  return (
    <Panel
      flush
      title="Needs attention"
      aside={
        total > SHOWN && (
          <Link to={toggle}>
            {query.attention ? `${shown.length} of ${amount(total)}; show fewer` : `${amount(total)}; show more`}
          </Link>
        )
      }
    >
      {total === 0 && <Empty icon={CircleCheck} title="Nothing needs attention" />}
      <Rows>
        {shown.map((concern) => (
          <Entry
            key={addressOf(concern)}
            first={
              <Group gap={6} wrap="nowrap">
                {concern.severity === "error" ? (
                  <CircleAlert size={15} color="var(--bad)" style={{ flex: "none" }} />
                ) : (
                  <TriangleAlert size={15} color="var(--warn)" style={{ flex: "none" }} />
                )}
                <VisuallyHidden>{concern.severity}:</VisuallyHidden>
                <Link to={addressOf(concern)} style={{ fontWeight: 600 }}>
                  {concern.title}
                </Link>
              </Group>
            }
          >
            {concern.detail}
          </Entry>
        ))}
      </Rows>
    </Panel>
  );
}

export function Teams({ queues }: Pick<Overview, "queues">): ReactNode {
  const links = useLinks();
  const shown = queues.toSorted((a, b) => b.used - a.used).slice(0, MOST_TEAMS);
  return (
    <Panel
      flush
      title={queues.length > MOST_TEAMS ? "Who has the most cards" : "Who has the cards"}
      aside={queues.length > 0 && <Legend series={QUOTA_SERIES} />}
    >
      {queues.length === 0 && <NoQueues />}
      <Rows>
        {shown.map((queue) => (
          <li key={queue.name}>
            <Group justify="space-between" mb={6} gap="xs">
              <Link to={links.to("/queues", { queue: queue.name })} style={{ fontWeight: 600 }}>
                {queue.name}
              </Link>
              <Text size="sm">{counted(queue.used, "GPU")}</Text>
            </Group>
            <QuotaMeter queue={queue} whole={scaleOf(shown)} />
            <Text size="xs" c="dimmed" mt={4}>
              {amount(queue.guaranteed)} guaranteed{queue.borrowed > 0 && `, ${amount(queue.borrowed)} borrowed`}
              {queue.waiting > 0 && ` · ${amount(queue.waiting)} waiting for ${counted(queue.waitingGpus, "GPU")}`}
            </Text>
          </li>
        ))}
      </Rows>
    </Panel>
  );
}
