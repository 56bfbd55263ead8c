import { Group, Text } from "@mantine/core";
import type { ReactNode } from "react";
import classes from "./parts.module.css";
import { amount } from "./text.tsx";

export interface Series {
  key: string;
  label: string;
  colour: string;
  /** The angle of its stripes, by which it is told from the others without colour. */
  stripes?: number;
}

export const SERIES = {
  working: { key: "working", label: "Working", colour: "var(--working)" },
  borrowed: { key: "borrowed", label: "Borrowed", colour: "var(--starting)", stripes: 90 },
  starting: { key: "starting", label: "Starting", colour: "var(--starting)", stripes: 90 },
  idle: { key: "idle", label: "Idle", colour: "var(--idle)", stripes: 45 },
  free: { key: "free", label: "Free", colour: "var(--free)" },
  out: { key: "out", label: "Out of service", colour: "var(--out)", stripes: 135 },
  lost: { key: "lost", label: "Lost", colour: "var(--lost)", stripes: 135 },
} as const satisfies Record<string, Series>;

export const ACTIVITY_SERIES = [SERIES.working, SERIES.starting, SERIES.idle, SERIES.lost];

function fillOf({ colour, stripes }: Series): string {
  if (stripes === undefined) return colour;
  return `repeating-linear-gradient(${stripes}deg, transparent 0 3px, #fff8 3px 4.5px), ${colour}`;
}

export function Swatch({ of }: { of: Series }): ReactNode {
  return <span className={classes.swatch} style={{ background: fillOf(of) }} />;
}

export function Legend({ series }: { series: readonly Series[] }): ReactNode {
  return (
    <Group gap="md" style={{ rowGap: 2 }}>
      {series.map((each) => (
        <Group key={each.key} gap={6}>
          <Swatch of={each} />
          <Text size="xs" c="dimmed">
            {each.label}
          </Text>
        </Group>
      ))}
    </Group>
  );
}

/** Amounts side by side in a bar, which stands for `whole`. */
export function Meter({ parts, whole }: { parts: readonly [Series, number][]; whole: number }): ReactNode {
  const label = parts.map(([series, value]) => `${series.label}: ${amount(value)}`).join(", ");
  return (
    <div className={classes.meter} role="img" aria-label={label} title={label}>
      {parts.map(
        ([series, value]) =>
          value > 0 && (
            <span key={series.key} style={{ width: `${(100 * value) / whole}%`, background: fillOf(series) }} />
          ),
      )}
    </div>
  );
}
