import { Button, SimpleGrid } from "@mantine/core";
import { Download } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import type { Usage } from "../../../src/views/usage.ts";
import { useNamespace, useQueryString } from "../../data/address.ts";
import { useAction } from "../../data/use-action.ts";
import { useView } from "../../data/use-view.ts";
import { Chart } from "../../parts/chart.tsx";
import { type Column, DataTable } from "../../parts/data-table.tsx";
import { download } from "../../parts/download.ts";
import { Figure } from "../../parts/figure.tsx";
import { ACTIVITY_SERIES, Meter } from "../../parts/meter.tsx";
import { Notice } from "../../parts/notice.tsx";
import { Page } from "../../parts/page.tsx";
import { Panel } from "../../parts/panel.tsx";
import { Empty, Failed, Loaded } from "../../parts/states.tsx";
import { amount, exactly } from "../../parts/text.tsx";
import { Choices, KEY_TITLES } from "./choices.tsx";

type Row = Usage["items"][number];

const HUNDREDTHS = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const fixed = (value: number | undefined): string => (value === undefined ? "–" : HUNDREDTHS.format(value));
const large = (value = 0): string => amount(value, value < 100 ? 2 : 0);

export function UsageScreen(): ReactNode {
  const namespace = useNamespace();
  const [{ period = "7d", from, until, zone, by = "queue", then, label, prices }] = useQueryString();
  const keys = [by, then].flatMap((key) => (key === "label" ? label && `label:${label}` : key) ?? []);
  const span = period === "dates" ? { from, until } : { since: period };
  const params = { namespace, ...span, zone, prices, by: keys.length > 0 ? keys : ["queue"] };
  const [viewed, csv] = [useView("usage", params, true), useAction("usageCsv")];
  const save = (): void =>
    csv.mutate(params, { onSuccess: (result) => download("remuda-usage.csv", [result.csv], "text/csv") });
  const read = viewed.value?.namespace ?? namespace;
  return (
    <Page
      title="Usage"
      about={`GPU hours of ${read ? `namespace ${read}` : "every namespace"}`}
      actions={
        <Button
          variant="default"
          leftSection={<Download size={15} />}
          disabled={!viewed.value?.total}
          loading={csv.isPending}
          onClick={save}
        >
          Export CSV
        </Button>
      }
    >
      <Choices errors={viewed.failure?.fields ?? {}} />
      {csv.error && <Failed failure={csv.error} />}
      <Loaded of={viewed} what="the usage records">
        {(usage) => <Report {...usage} />}
      </Loaded>
    </Page>
  );
}

function Report(usage: Usage): ReactNode {
  const { total, overTime, beginsAt, hasPrices } = usage;
  if (!total)
    return (
      <Panel>
        <Empty title="No GPU hours in this period">
          Choose a longer one. Usage is recorded from the first job that holds a GPU.
        </Empty>
      </Panel>
    );
  return (
    <>
      {beginsAt && (
        <Notice tone="plain">The history is shorter than the period: it begins on {exactly(beginsAt)}.</Notice>
      )}
      {total.unpricedGpuHours !== undefined && (
        <Notice tone="warn">
          {large(total.unpricedGpuHours)} GPU hours are of a model with no price, and are not in the cost. Add a default
          price.
        </Notice>
      )}
      <Panel>
        <SimpleGrid cols={{ base: 2, sm: 3, lg: 6 }} mb="md">
          <Figure label="GPU hours">{large(total.gpuHours)}</Figure>
          <Figure label="Cost" note={!hasPrices && "give prices above"}>
            {total.cost === undefined ? "–" : large(total.cost)}
          </Figure>
          {ACTIVITY_SERIES.map((series) => (
            <Figure
              key={series.key}
              label={series.label}
              series={series}
              note={`${amount((100 * (total.split?.[series.key] ?? 0)) / total.gpuHours, 0)}%`}
            >
              {large(total.split?.[series.key])}
            </Figure>
          ))}
        </SimpleGrid>
        <Chart
          label="GPU hours over time"
          shape="bars"
          height={170}
          series={ACTIVITY_SERIES}
          points={overTime.map((row) => ({ name: row.day ?? row.month, ...(row.split ?? { working: row.gpuHours }) }))}
        />
      </Panel>
      <Breakdown {...usage} />
    </>
  );
}

function Breakdown({ items, columns: keys, hasPrices }: Usage): ReactNode {
  const most = items.reduce((max, { gpuHours }) => Math.max(max, gpuHours), 0);
  const columns = useMemo(
    (): Column<Row>[] => [
      ...keys.map(
        (key): Column<Row> => ({
          id: key,
          title: KEY_TITLES[key] ?? key,
          sortBy: (row) => row[key],
          cell: (row) => <span title={row[key]}>{row[key] ?? "(none)"}</span>,
        }),
      ),
      {
        id: "split",
        title: "Split",
        from: 900,
        cell: ({ split }) =>
          split && <Meter whole={most} parts={ACTIVITY_SERIES.map((series) => [series, split[series.key]])} />,
      },
      {
        id: "hours",
        title: "GPU hours",
        width: 108,
        numeric: true,
        sortBy: ({ gpuHours }) => gpuHours,
        cell: ({ gpuHours }) => <b>{fixed(gpuHours)}</b>,
      },
      ...ACTIVITY_SERIES.map(
        ({ key, label }): Column<Row> => ({
          id: key,
          title: label,
          width: 98,
          numeric: true,
          from: 720,
          sortBy: ({ split }) => split?.[key],
          cell: ({ split }) => fixed(split?.[key]),
        }),
      ),
      ...(hasPrices
        ? [
            {
              id: "cost",
              title: "Cost",
              width: 116,
              numeric: true,
              sortBy: ({ cost }: Row) => cost,
              cell: ({ cost }: Row) => fixed(cost),
            },
          ]
        : []),
    ],
    [keys, most, hasPrices],
  );
  return (
    <Panel flush>
      <DataTable label="Usage" rows={items} columns={columns} />
    </Panel>
  );
}
