import { Group, Text } from "@mantine/core";
import type { Moment } from "@remuda/client";
import { ago } from "@remuda/client/wording";
import { Dot, type LucideIcon, Plus, RotateCw, Ticket, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { lookOf, type Tone } from "../../parts/badge.tsx";
import { Panel, Rows } from "../../parts/panel.tsx";
import { exactly, useClock } from "../../parts/text.tsx";
import classes from "./timeline.module.css";

const ENDS = new Set(["Succeeded", "Failed", "Deleted"]);
const MOST_MOMENTS = 200;
const MOST_STRETCHES = 12;
const LOOKS = new Map<string, [Tone, LucideIcon]>([
  ["created", ["plain", Plus]],
  ["admitted", ["good", Ticket]],
  ["preempted", ["bad", Zap]],
  ["restarted", ["bad", RotateCw]],
]);

type Stretch = { state: string; from: string; until: number };

function stretchesOf(moments: readonly Moment[], now: number): Stretch[] {
  const changes = moments.filter(({ state }) => state).filter(({ state }, i, all) => state !== all[i - 1]?.state);
  return changes
    .map(({ state = "", time }, i) => ({ state, from: time, until: Date.parse(changes[i + 1]?.time ?? "") || now }))
    .filter(({ state, from, until }) => !ENDS.has(state) && until - Date.parse(from) >= 1000);
}

export function Timeline({ moments }: { moments: readonly Moment[] }): ReactNode {
  const stretches = stretchesOf(
    moments,
    useClock((now) => now),
  ).slice(-MOST_STRETCHES);
  const lengthOf = ({ state, from, until }: Stretch): string => `${state} ${ago(from, until)}`;
  return (
    <Panel
      flush
      title="Timeline"
      aside={
        moments.length > MOST_MOMENTS && (
          <Text size="sm" c="dimmed">
            The last {MOST_MOMENTS} events
          </Text>
        )
      }
    >
      {stretches.length > 0 && (
        <div className={classes.bar} role="img" aria-label={stretches.map(lengthOf).join(", ")}>
          {stretches.map((stretch, i) => {
            const [tone, Icon] = lookOf(stretch.state);
            return (
              <span
                key={i}
                data-tone={tone}
                title={lengthOf(stretch)}
                style={{ flex: `${stretch.until - Date.parse(stretch.from)} 1 0` }}
              >
                <Icon size={12} />
                <span>{lengthOf(stretch)}</span>
              </span>
            );
          })}
        </div>
      )}
      <Rows>
        {moments.slice(-MOST_MOMENTS).map(({ time, type, message, state }, i) => {
          const [tone, Icon] = LOOKS.get(type) ?? (state ? lookOf(state) : (["plain", Dot] as const));
          return (
            <li key={i}>
              <Group justify="space-between" gap="xs">
                <span className={classes.type} data-tone={tone}>
                  <Icon size={15} />
                  {type}
                </span>
                <Text component="time" dateTime={time} size="xs" c="dimmed">
                  {exactly(time)}
                </Text>
              </Group>
              {message && (
                <Text size="xs" c="dimmed" pl={23}>
                  {message}
                </Text>
              )}
            </li>
          );
        })}
      </Rows>
    </Panel>
  );
}
