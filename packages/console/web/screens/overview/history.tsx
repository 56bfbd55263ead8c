import { SegmentedControl, Text } from "@mantine/core";
import { ChartArea } from "lucide-react";
import type { ReactNode } from "react";
import { useNamespace, useQueryString } from "../../data/address.ts";
import { useView } from "../../data/use-view.ts";
import { Chart } from "../../parts/chart.tsx";
import { SERIES } from "../../parts/meter.tsx";
import { Panel } from "../../parts/panel.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";

const HOURS = new Map(Object.entries({ "1h": 1, "24h": 24, "7d": 168, "30d": 720 }));

export function CardHistory(): ReactNode {
  const [{ period = "24h" }, change] = useQueryString();
  const history = useView("cardHistory", { namespace: useNamespace(), hours: HOURS.get(period) ?? 24 }, true);
  const choice = (
    <SegmentedControl
      size="xs"
      aria-label="Period"
      data={[...HOURS.keys()]}
      value={period}
      onChange={(value) => change({ period: value })}
    />
  );
  return (
    <Panel title="Cards over time" aside={choice}>
      <Loaded of={history} what="the history">
        {({ points, namespace }) => {
          if (points.length < 2)
            return (
              <Empty icon={ChartArea} title="No history yet">
                It begins with the first job that holds a GPU.
              </Empty>
            );
          const series = [
            SERIES.working,
            SERIES.idle,
            ...(points[0]?.free === undefined ? [] : [SERIES.free, SERIES.out]),
          ];
          return (
            <>
              <Chart label="Cards over time" shape="areas" points={points} series={series} height={150} />
              <Text size="xs" c="dimmed" mt={4}>
                {namespace
                  ? `Namespace ${namespace} only.`
                  : "Past cordons, and outages that have ended, count as free."}
              </Text>
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}
