import { SimpleGrid, Stack } from "@mantine/core";
import type { Explanation } from "@remuda/client";
import type { ReactNode } from "react";
import type { Utilization as Value } from "../../../src/views/utilization.ts";
import type { WorkloadRef } from "../../../src/views/view.ts";
import { useView } from "../../data/use-view.ts";
import { Chart } from "../../parts/chart.tsx";
import { type Column, DataTable } from "../../parts/data-table.tsx";
import { Figure } from "../../parts/figure.tsx";
import { Meter, SERIES } from "../../parts/meter.tsx";
import { Panel } from "../../parts/panel.tsx";
import { Loaded } from "../../parts/states.tsx";
import { Age, amount } from "../../parts/text.tsx";
import { figuresOf } from "../gpus/node-details.tsx";
import { NodeLink } from "./ranks.tsx";

const BUSY = { ...SERIES.working, label: "Percent busy" };
const CARDS: Column<Value["items"][number]>[] = [
  { id: "node", title: "Node", cell: ({ node }) => <NodeLink node={node} /> },
  { id: "card", title: "Card", width: 56, cell: ({ index }) => index },
  {
    id: "busy",
    title: "Utilisation",
    from: 560,
    sortBy: ({ measured }) => measured?.utilizationPercent,
    cell: ({ measured }) =>
      measured?.utilizationPercent !== undefined && <Meter whole={100} parts={[[BUSY, measured.utilizationPercent]]} />,
  },
  { id: "figures", title: "Measured", width: 200, cell: (card) => card.problem ?? (figuresOf(card) || "–") },
];

export function Utilization({ target, explanation }: { target: WorkloadRef; explanation: Explanation }): ReactNode {
  const { created, children, measured = {}, state } = explanation;
  const { utilizationPercent: percent, memoryUsedMiB: memory, idleSince } = measured;
  const clusters = children.filter(({ kind }) => kind === "RayCluster").map(({ name }) => name);
  const unmeasured = state === "Running" ? "no exporter reports on its cards" : "it does not run";
  return (
    <Loaded of={useView("utilization", { ...target, created, clusters })} what="its use">
      {({ hours, points, items }) => (
        <Stack>
          <Panel>
            <SimpleGrid cols={{ base: 2, sm: 4 }}>
              <Figure
                label="Utilisation"
                note={
                  idleSince ? (
                    <>
                      idle for <Age of={idleSince} />
                    </>
                  ) : percent === undefined ? (
                    unmeasured
                  ) : (
                    "the mean of its cards"
                  )
                }
              >
                {percent === undefined ? "–" : `${percent}%`}
              </Figure>
              <Figure label="GPU memory in use">
                {memory === undefined ? "–" : `${amount(memory / 1024, 1)} GiB`}
              </Figure>
              <Figure label="GPU hours" note={hours?.split && `${amount(hours.split.idle)} of them idle`}>
                {amount(hours?.gpuHours ?? 0)}
              </Figure>
              <Figure label="Lost hours" note="in attempts that ended early">
                {amount(hours?.split?.lost ?? 0)}
              </Figure>
            </SimpleGrid>
          </Panel>
          {hours && points.length > 1 && (
            <Panel title="Cards held">
              <Chart
                label="Cards held over time"
                shape="areas"
                points={points}
                series={[SERIES.working, SERIES.idle]}
                height={140}
              />
            </Panel>
          )}
          {items.length > 0 && (
            <Panel flush title="Each card">
              <DataTable label="Its cards" rows={items} columns={CARDS} />
            </Panel>
          )}
        </Stack>
      )}
    </Loaded>
  );
}
