import { Button, Checkbox, Group, Text } from "@mantine/core";
import { Plus, Search, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import type { Workloads } from "../../../src/views/workloads.ts";
import { useLinks, useNamespace, useQueryString } from "../../data/address.ts";
import { useView } from "../../data/use-view.ts";
import { DataTable } from "../../parts/data-table.tsx";
import { Notice } from "../../parts/notice.tsx";
import { Page } from "../../parts/page.tsx";
import { Panel } from "../../parts/panel.tsx";
import { QueryInput, QuerySelect } from "../../parts/query-input.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { counted, Prose } from "../../parts/text.tsx";
import { SweepActions } from "../workload/actions.tsx";
import { COLUMNS } from "./columns.tsx";

export function WorkloadsScreen(): ReactNode {
  const [namespace, links] = [useNamespace(), useLinks()];
  const [{ search, state, kind, queue, user, sweep, deleted }, change] = useQueryString();
  const viewed = useView(
    "workloads",
    { namespace, search, state, kind, queue, user, sweep, deleted: Boolean(deleted) },
    true,
  );
  const { choices, items } = viewed.value ?? {};
  const submit = (
    <Button component={Link} to={links.to("/submit")} leftSection={<Plus size={16} />}>
      Submit a job
    </Button>
  );
  return (
    <Page
      title={sweep ? `Sweep ${sweep}` : "Workloads"}
      about={
        sweep ? (
          <Link to={links.to("/workloads")}>All workloads</Link>
        ) : namespace ? (
          `In namespace ${namespace}`
        ) : (
          "In every namespace"
        )
      }
      actions={
        sweep && namespace
          ? items?.[0] && <SweepActions namespace={namespace} name={sweep} kind={items[0].kind} />
          : submit
      }
    >
      <Group gap="xs" role="search">
        <QueryInput
          name="search"
          type="search"
          aria-label="Search"
          placeholder="Search names, users and messages"
          leftSection={<Search size={15} />}
          flex="1 1 240px"
        />
        <QuerySelect name="state" label="State" any="Any state" values={choices?.state ?? []} />
        <QuerySelect name="kind" label="Kind" any="Any kind" values={choices?.kind ?? []} />
        <QuerySelect name="queue" label="Queue" any="Any queue" values={choices?.queue ?? []} />
        <QuerySelect name="user" label="User" any="Any user" values={choices?.user ?? []} />
        {!sweep && (
          <Checkbox
            label="Deleted too"
            checked={Boolean(deleted)}
            onChange={(event) => change({ deleted: event.currentTarget.checked ? "yes" : undefined })}
          />
        )}
      </Group>
      <Loaded of={viewed} what="the workloads">
        {(value) => <List {...value} />}
      </Loaded>
    </Page>
  );
}

function List({ items, total, forbidden }: Workloads): ReactNode {
  const links = useLinks();
  return (
    <>
      {forbidden.length > 0 && (
        <Notice tone="warn">You may not list {forbidden.join(", ")}, so they are left out.</Notice>
      )}
      <Panel flush>
        {items.length > 0 ? (
          <DataTable label="Workloads" rows={items} columns={COLUMNS} rowHeight={50} />
        ) : total > 0 ? (
          <Empty icon={SearchX} title="No workload matches">
            <Link to={links.to("/workloads")}>Clear the filters</Link> to see all {counted(total, "workload")}.
          </Empty>
        ) : (
          <Empty title="No workloads yet">
            <Link to={links.to("/submit")}>Submit one</Link>, or{" "}
            <Prose text="send a folder with `remuda run -- python train.py`." />
          </Empty>
        )}
      </Panel>
      {items.length > 0 && (
        <Text size="xs" c="dimmed" role="status">
          {counted(items.length, "row")}, of {counted(total, "workload")} in all
        </Text>
      )}
    </>
  );
}
