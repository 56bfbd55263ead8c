import { SimpleGrid, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Overview } from "../../../src/views/overview.ts";
import { useNamespace } from "../../data/address.ts";
import { useView } from "../../data/use-view.ts";
import { Figure } from "../../parts/figure.tsx";
import { Meter, SERIES, type Series } from "../../parts/meter.tsx";
import { Page } from "../../parts/page.tsx";
import { Panel } from "../../parts/panel.tsx";
import { Loaded } from "../../parts/states.tsx";
import { amount, counted } from "../../parts/text.tsx";
import { CardHistory } from "./history.tsx";
import { Attention, JustFailed, Teams, Waiting } from "./lists.tsx";

export function OverviewScreen(): ReactNode {
  const namespace = useNamespace();
  return (
    <Page title="Overview" about={namespace ? `The work of namespace ${namespace}` : "The work of every namespace"}>
      <Loaded of={useView("overview", { namespace })} what="the cluster">
        {(overview) => (
          <>
            <SimpleGrid cols={{ base: 1, lg: 2 }}>
              <Stack>
                <CardsNow {...overview} />
                <CardHistory />
              </Stack>
              <Teams queues={overview.queues} />
            </SimpleGrid>
            <SimpleGrid cols={{ base: 1, lg: 3 }}>
              <Attention {...overview.concerns} />
              <JustFailed {...overview.failed} />
              <Waiting {...overview.waiting} />
            </SimpleGrid>
          </>
        )}
      </Loaded>
    </Page>
  );
}

const USES = [SERIES.working, SERIES.idle, SERIES.free, SERIES.out];

function CardsNow({ cards, seesCards }: Overview): ReactNode {
  const parts = USES.map((series): [Series, number] => [series, cards[series.key] ?? 0]);
  const whole = parts.reduce((sum, [, count]) => sum + count, 0);
  const notes = { working: "of yours", idle: "of yours", free: "in the cluster", out: "for administrators" };
  return (
    <Panel
      title="Cards now"
      aside={
        seesCards && (
          <Text size="sm" c="dimmed">
            {counted(Math.round(whole), "card")} in the cluster
          </Text>
        )
      }
    >
      <SimpleGrid cols={{ base: 2, xs: 4 }} mb={seesCards ? "sm" : 0}>
        {USES.map((series) => {
          const count = cards[series.key];
          const note = seesCards ? `${amount((100 * (count ?? 0)) / (whole || 1), 0)}%` : notes[series.key];
          return (
            <Figure key={series.key} label={series.label} series={series} note={note}>
              {count === undefined ? "–" : amount(count, 1)}
            </Figure>
          );
        })}
      </SimpleGrid>
      {seesCards && <Meter parts={parts} whole={whole} />}
    </Panel>
  );
}
