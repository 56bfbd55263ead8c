import { Drawer, Group, Stack, Text } from "@mantine/core";
import type { MappedCard, MappedNode } from "@remuda/client";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useLinks } from "../../data/address.ts";
import { StateBadge } from "../../parts/badge.tsx";
import { Notice } from "../../parts/notice.tsx";
import { Panel, Rows } from "../../parts/panel.tsx";
import { amount, Prose } from "../../parts/text.tsx";
import { WorkloadLink } from "../../parts/workload-link.tsx";

interface Props {
  node: MappedNode | undefined;
  /** The index of the card that was chosen, which comes first. */
  chosen: string | undefined;
  close: () => void;
}

export function NodeDetails({ node, chosen, close }: Props): ReactNode {
  const links = useLinks();
  const isChosen = ({ index }: MappedCard): boolean => String(index) === chosen;
  return (
    <Drawer
      opened={Boolean(node)}
      onClose={close}
      position="right"
      title={<b>{node?.name}</b>}
      closeButtonProps={{ "aria-label": "Close" }}
      transitionProps={{ duration: 0 }}
    >
      {node && (
        <Stack gap="sm">
          <Text size="sm" c="dimmed">
            {[node.cards[0]?.model, ...node.domains].filter(Boolean).join(" · ")}
          </Text>
          {node.quarantined && (
            <Notice tone="bad" title="It is set aside">
              {node.quarantined}.{" "}
              <Prose text={`To release it: \`kubectl taint node ${node.name} remuda.dev/quarantined-\``} />
            </Notice>
          )}
          {node.cordoned && (
            <Notice tone="warn" title="It is cordoned">
              What runs here goes on, and nothing new starts.
            </Notice>
          )}
          {node.heldFor.map((queue) => (
            <Notice key={queue} tone="accent" title="It is held">
              <Text>
                Cards that come free here are kept for a workload that waits in{" "}
                <Link to={links.to("/queues", { queue })}>queue {queue}</Link>.
              </Text>
            </Notice>
          ))}
          {node.cards.some(isChosen) && (
            <Panel flush>
              <Rows>
                {node.cards.filter(isChosen).map((card) => (
                  <CardDetails key={card.name} card={card} />
                ))}
              </Rows>
            </Panel>
          )}
          {!node.cards.every(isChosen) && (
            <Panel flush title={node.cards.some(isChosen) ? "Its other cards" : "Its cards"}>
              <Rows>
                {node.cards
                  .filter((card) => !isChosen(card))
                  .map((card) => (
                    <CardDetails key={card.name} card={card} />
                  ))}
              </Rows>
            </Panel>
          )}
        </Stack>
      )}
    </Drawer>
  );
}

export function figuresOf({ measured, memoryMiB, use }: MappedCard): string {
  const { utilizationPercent: percent, memoryUsedMiB: used } = measured ?? {};
  const memory =
    used !== undefined && `${amount(used / 1024, 1)}${memoryMiB ? ` of ${amount(memoryMiB / 1024, 0)}` : ""} GiB`;
  return [use === "idle" && "idle", percent !== undefined && `${percent}% busy`, memory].filter(Boolean).join(" · ");
}

function CardDetails({ card }: { card: MappedCard }): ReactNode {
  return (
    <li aria-label={`Card ${card.index}`}>
      <Group justify="space-between" gap="xs">
        <Text fw={600}>Card {card.index}</Text>
        {card.state === "Healthy" ? (
          <Text size="xs" c="dimmed">
            {figuresOf(card)}
          </Text>
        ) : (
          <StateBadge state={card.state} />
        )}
      </Group>
      {card.problem && <Text size="sm">{card.problem}</Text>}
      {card.users.length === 0 && (
        <Text size="sm" c="dimmed">
          Nobody uses it
        </Text>
      )}
      {card.users.map((user, i) => (
        <div key={i}>
          {user.share === undefined ? `Pod ${user.name}` : <WorkloadLink to={user} />}{" "}
          <Text span size="xs" c="dimmed">
            {user.namespace} ·{" "}
            {user.share === undefined
              ? "not booked by Remuda"
              : user.share < 1
                ? `a share of ${Math.round(100 * user.share)}%`
                : user.kind}
          </Text>
        </div>
      ))}
    </li>
  );
}
