import { Button, CopyButton, SimpleGrid, Stack, Tabs, Text } from "@mantine/core";
import type { Summary } from "@remuda/client";
import { Fragment, type ReactNode } from "react";
import { Link, useParams } from "react-router";
import type { WorkloadRef } from "../../../src/views/view.ts";
import type { PresentWorkload } from "../../../src/views/workload.ts";
import { useLinks, useQueryString } from "../../data/address.ts";
import { useView } from "../../data/use-view.ts";
import { Logs } from "../../logs/logs.tsx";
import { StateBadge } from "../../parts/badge.tsx";
import { Notice } from "../../parts/notice.tsx";
import { Page } from "../../parts/page.tsx";
import { Panel } from "../../parts/panel.tsx";
import { Loaded } from "../../parts/states.tsx";
import { Age, CodeBlock, counted } from "../../parts/text.tsx";
import { WorkloadActions } from "./actions.tsx";
import { Ranks } from "./ranks.tsx";
import { RayDashboard } from "./ray-dashboard.tsx";
import { Timeline } from "./timeline.tsx";
import { Troubles } from "./troubles.tsx";
import { Utilization } from "./utilization.tsx";
import { Why } from "./why.tsx";

export function WorkloadScreen(): ReactNode {
  const { namespace = "", kind = "", name = "" } = useParams();
  const [{ uid }] = useQueryString();
  const viewed = useView("workload", { namespace, kind, name, uid });
  const { value } = viewed;
  if (!value)
    return (
      <Page title={name}>
        <Loaded of={viewed} what="the workload">
          {() => null}
        </Loaded>
      </Page>
    );
  if (!("gone" in value)) return <Present key={value.uid} workload={value} target={{ namespace, kind, name }} />;
  const { gone, timeline } = value;
  return (
    <Page title={name} badge={<StateBadge state={gone.state} />} about={<Facts of={gone} />}>
      <Notice
        tone="plain"
        title={
          <>
            It was deleted <Age of={gone.deleted} /> ago
          </>
        }
      >
        {gone.message && <Text>{gone.message}</Text>}
        <Text>Its pods, logs and manifest went with it. Its events and usage stay.</Text>
      </Notice>
      <Timeline moments={timeline} />
    </Page>
  );
}

function Facts({ of: { kind, namespace, queue, gpus, user, created, sweep, owner } }: { of: Summary }): ReactNode {
  const links = useLinks();
  const [ownerKind = "", ownerName = ""] = owner?.split("/") ?? [];
  const facts = [
    `${kind} in ${namespace}`,
    owner && (
      <>
        part of <Link to={links.workload({ namespace, kind: ownerKind, name: ownerName })}>{owner}</Link>
      </>
    ),
    sweep && (
      <>
        sweep <Link to={links.workload({ namespace, kind: "Sweep", name: sweep })}>{sweep}</Link>
      </>
    ),
    queue && (
      <>
        queue <Link to={links.to("/queues", { queue })}>{queue}</Link>
      </>
    ),
    gpus > 0 && counted(gpus, "GPU"),
    <>
      submitted <Age of={created} /> ago{user && ` by ${user}`}
    </>,
  ];
  return facts.filter(Boolean).map((fact, i) => (
    <Fragment key={i}>
      {i > 0 && " · "}
      {fact}
    </Fragment>
  ));
}

function Present({ workload, target }: { workload: PresentWorkload; target: WorkloadRef }): ReactNode {
  const { explanation, isPlain, timeline, items } = workload;
  const [{ tab: asked = "" }, change] = useQueryString();
  // Remuda knows a plain workload only by its claims.
  const tabs = new Map([
    ["summary", "Summary"],
    ...(isPlain ? [] : ([["logs", "Logs"]] as const)),
    ["utilisation", "Utilisation"],
    ...(isPlain ? [] : ([["manifest", "Manifest"]] as const)),
  ]);
  const tab = tabs.has(asked) ? asked : "summary";
  const hasHead = items.some(({ replica, state }) => replica === "head" && state === "Running");
  return (
    <Page
      title={explanation.name}
      badge={<StateBadge state={explanation.state} />}
      about={<Facts of={explanation} />}
      actions={
        !isPlain && (
          <>
            {hasHead && <RayDashboard target={target} />}
            <WorkloadActions workload={workload} target={target} />
          </>
        )
      }
    >
      <Why explanation={explanation} isBrief={tab !== "summary"} />
      <Tabs value={tab} onChange={(value) => change({ tab: value ?? undefined, sort: undefined })}>
        <Tabs.List mb="md">
          {[...tabs].map(([value, title]) => (
            <Tabs.Tab key={value} value={value}>
              {title}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        <Tabs.Panel value={tab}>
          {tab === "summary" && (
            <SimpleGrid cols={{ base: 1, lg: 2 }} style={{ alignItems: "start" }}>
              <Timeline moments={timeline} />
              <Stack>
                <Troubles explanation={explanation} notes={workload.notes} />
                <Ranks workload={workload} />
              </Stack>
            </SimpleGrid>
          )}
          {tab === "logs" && <Logs target={target} workload={workload} />}
          {tab === "utilisation" && <Utilization target={target} explanation={explanation} />}
          {tab === "manifest" && <Manifest target={target} />}
        </Tabs.Panel>
      </Tabs>
    </Page>
  );
}

function Manifest({ target }: { target: WorkloadRef }): ReactNode {
  return (
    <Loaded of={useView("manifest", target)} what="the manifest">
      {({ yaml }) => (
        <Panel
          title="As it is stored"
          aside={
            <CopyButton value={yaml}>
              {({ copy, copied }) => (
                <Button variant="default" size="xs" onClick={copy}>
                  {copied ? "Copied" : "Copy"}
                </Button>
              )}
            </CopyButton>
          }
        >
          <CodeBlock label="Manifest">{yaml}</CodeBlock>
        </Panel>
      )}
    </Loaded>
  );
}
