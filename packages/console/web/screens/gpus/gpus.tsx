import { Group, SegmentedControl, Text } from "@mantine/core";
import { useCallbackRef } from "@mantine/hooks";
import type { MappedNode } from "@remuda/client";
import { Search, SearchX } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import type { GpuMap } from "../../../src/views/gpus.ts";
import { useLinks, useQueryString } from "../../data/address.ts";
import { useView } from "../../data/use-view.ts";
import { Page } from "../../parts/page.tsx";
import { Panel } from "../../parts/panel.tsx";
import { QueryInput, QuerySelect } from "../../parts/query-input.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { amount, counted } from "../../parts/text.tsx";
import { COLOURINGS, type Look, painting, teamsOf } from "./colouring.ts";
import classes from "./gpus.module.css";
import { NodeDetails } from "./node-details.tsx";
import { NodeMap } from "./node-map.tsx";
import { backgroundOf } from "./node-tile.tsx";

const ONLY = new Map<string, (node: MappedNode) => boolean>([
  ["Free cards", ({ cards }) => cards.some(({ use }) => use === "free")],
  ["Idle cards", ({ cards }) => cards.some(({ use }) => use === "idle")],
  ["Shared cards", ({ cards }) => cards.some(({ users }) => users.some(({ share = 1 }) => share < 1))],
  ["Out of service", ({ cards }) => cards.some(({ use }) => use === "out")],
  ["Held", ({ heldFor }) => heldFor.length > 0],
]);

export function GpusScreen(): ReactNode {
  const [viewed, links] = [useView("gpus", {}), useLinks()];
  const { counts, items = [] } = viewed.value ?? {};
  const about =
    counts &&
    `${counted(items.length, "node")}: ${amount(counts.working, 1)} cards working, ${amount(counts.idle, 1)} idle, ${amount(counts.free, 1)} free and ${amount(counts.out, 1)} out of service`;
  const instead = (
    <>
      The cards name every team's work, so they are for administrators. <Link to={links.to("/queues")}>Queues</Link>{" "}
      shows what yours holds.
    </>
  );
  return (
    <Page title="GPUs" about={about}>
      <Loaded of={viewed} what="the cards" ifForbidden={instead}>
        {(map) =>
          map.items.length > 0 ? (
            <Cards {...map} />
          ) : (
            <Panel>
              <Empty title="No GPUs were found on any node">
                Check that a device plugin or DRA driver runs on the nodes, and that the gpu service is up.
              </Empty>
            </Panel>
          )
        }
      </Loaded>
    </Page>
  );
}

function matches({ name, domains, cards }: MappedNode, words: readonly string[]): boolean {
  const users = cards.flatMap((card) => card.users.flatMap((user) => [user.name, user.namespace, user.queue]));
  const all = [name, ...domains, cards[0]?.model, ...users].join(" ").toLowerCase();
  return words.every((word) => all.includes(word));
}

function Cards({ items }: GpuMap): ReactNode {
  const [{ colour, search = "", only = "", node, card }, change] = useQueryString();
  const colouring = colour === "utilisation" || colour === "health" ? colour : "team";
  // As text, so that the map is not drawn again until the teams differ.
  const teams = useMemo(
    () => [...new Set(items.flatMap(({ cards }) => cards.flatMap(teamsOf)))].sort().join(" "),
    [items],
  );
  const { paint, legend } = useMemo(() => painting(colouring, teams.split(" ").filter(Boolean)), [colouring, teams]);
  const nodes = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    return items.filter((each) => (ONLY.get(only)?.(each) ?? true) && (words.length === 0 || matches(each, words)));
  }, [items, search, only]);
  const choose = useCallbackRef((name?: string, index?: number) => change({ node: name, card: index?.toString() }));
  return (
    <>
      <Group gap="xs" role="search">
        <QueryInput
          name="search"
          type="search"
          aria-label="Search"
          placeholder="Search nodes, models, teams and workloads"
          leftSection={<Search size={15} />}
          flex="1 1 240px"
        />
        <QuerySelect name="only" label="Only nodes with" any="Every node" values={[...ONLY.keys()]} />
        <SegmentedControl
          aria-label="Colour by"
          data={Object.entries(COLOURINGS).map(([value, label]) => ({ value, label }))}
          value={colouring}
          onChange={(value) => change({ colour: value })}
        />
      </Group>
      <Group gap="md" role="list" aria-label="Legend" style={{ rowGap: 6 }}>
        {legend.map((look) => (
          <LegendEntry key={look.mark + look.meaning} look={look} used={1} />
        ))}
        <LegendEntry look={{ mark: "", fill: "var(--free)", meaning: "Partly booked, in shares" }} used={0.5} />
      </Group>
      {nodes.length > 0 ? (
        <NodeMap nodes={nodes} paint={paint} choose={choose} />
      ) : (
        <Panel>
          <Empty icon={SearchX} title="No node matches">
            Change the search or the filter.
          </Empty>
        </Panel>
      )}
      <NodeDetails node={items.find(({ name }) => name === node)} chosen={card} close={() => choose()} />
    </>
  );
}

function LegendEntry({ look, used }: { look: Look; used: number }): ReactNode {
  return (
    <Group gap={6} role="listitem" wrap="nowrap">
      <span className={classes.card} style={{ background: backgroundOf(look, used), height: 22 }}>
        {look.mark}
      </span>
      <Text size="xs" c="dimmed">
        {look.meaning}
      </Text>
    </Group>
  );
}
