import { Stack } from "@mantine/core";
import { lazy, type ReactNode, Suspense } from "react";
import { Legend } from "./meter.tsx";
import type { PlotProps } from "./plot.tsx";

/** The charting library is a third of the code, and no screen waits for it. */
const Plot = lazy(() => import("./plot.tsx"));

export function Chart(props: PlotProps): ReactNode {
  return (
    <Stack gap="xs">
      <div style={{ height: props.height }}>
        <Suspense>
          <Plot {...props} />
        </Suspense>
      </div>
      <Legend series={props.series} />
    </Stack>
  );
}
