import { Group, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { type Series, Swatch } from "./meter.tsx";

interface Props {
  label: string;
  series?: Series;
  note?: ReactNode;
  children: ReactNode;
}

/** One large number, with its name. */
export function Figure({ label, series, note, children }: Props): ReactNode {
  return (
    <div role="group" aria-label={label}>
      <Group gap={6} wrap="nowrap">
        {series && <Swatch of={series} />}
        <Text size="sm" c="dimmed">
          {label}
        </Text>
      </Group>
      <Text fz={28} fw={600} lh={1.25}>
        {children}
      </Text>
      {note && (
        <Text size="xs" c="dimmed">
          {note}
        </Text>
      )}
    </div>
  );
}
