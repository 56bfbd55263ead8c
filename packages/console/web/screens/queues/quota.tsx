import type { ReactNode } from "react";
import type { Queues } from "../../../src/views/queues.ts";
import { Meter, SERIES } from "../../parts/meter.tsx";
import { Empty } from "../../parts/states.tsx";

export type Queue = Queues["queues"][number];

const WITHIN = { ...SERIES.working, label: "Within guarantee" };
const UNUSED = { ...SERIES.free, label: "Guaranteed, unused" };
export const QUOTA_SERIES = [WITHIN, SERIES.borrowed, UNUSED];

/** One scale for several queues' bars, so that they can be compared. */
export function scaleOf(queues: readonly Queue[]): number {
  return Math.max(1, ...queues.map(({ used, guaranteed }) => Math.max(used, guaranteed)));
}

export function QuotaMeter({
  queue: { used, borrowed, guaranteed },
  whole,
}: {
  queue: Queue;
  whole: number;
}): ReactNode {
  return (
    <Meter
      whole={whole}
      parts={[
        [WITHIN, used - borrowed],
        [SERIES.borrowed, borrowed],
        [UNUSED, Math.max(guaranteed - used, 0)],
      ]}
    />
  );
}

export function NoQueues(): ReactNode {
  return (
    <Empty title="No queue">
      Remuda books GPUs only in the namespaces that a GpuQueue names. An administrator can create one.
    </Empty>
  );
}
