import { history } from "@remuda/core/events";
import { timestamp } from "@remuda/core/resources";
import { historyStart, secondsAgo } from "../history.ts";
import { label } from "../kinds.ts";
import { note, type Output, print } from "../output/print.ts";
import { type Column, csv, table } from "../output/table.ts";
import { rounded } from "../output/text.ts";
import type { Session } from "../session.ts";
import { Meter, type Use } from "../usage/meter.ts";

interface Options extends Output {
  since: number;
  by: "namespace" | "queue" | "workload";
}

interface Row {
  namespace?: string;
  queue?: string | undefined;
  workload?: string;
  gpuHours: number;
}

const KEYS: Record<Options["by"], (use: Use) => Omit<Row, "gpuHours">> = {
  namespace: ({ namespace }) => ({ namespace }),
  queue: ({ queue }) => ({ queue }),
  workload: ({ namespace, kind, name }) => ({ namespace, workload: label(kind, name) }),
};

export async function usage(session: Session, options: Options): Promise<void> {
  const { by, output } = options;
  const until = new Date();
  const from = secondsAgo(options.since, until.getTime());
  const bus = await session.bus();
  const start = await historyStart(bus);
  const namespace = session.options.allNamespaces ? undefined : session.options.namespace;

  const meter = new Meter(from.getTime(), until.getTime());
  for await (const event of history(bus, { namespace })) meter.add(event);
  let gaps = 0;
  for await (const { data } of history(bus, { type: "gap", since: from })) if (data.kind !== "GPUDevice") gaps++;
  const rows = totals(meter.read(), KEYS[by]);

  const short = start > from;
  if (short) note(`The history is shorter than the period: it begins at ${timestamp(start)}.`);
  if (gaps > 0) note("The watcher missed changes during the period, so some hours may be wrong.");
  const columns = (digits: number): Column<Row>[] => [
    { title: "Namespace", cell: (row) => row.namespace, when: by !== "queue" },
    { title: "Queue", cell: (row) => row.queue, when: by === "queue" },
    { title: "Workload", cell: (row) => row.workload, when: by === "workload" },
    { title: "GPU hours", cell: (row) => rounded(row.gpuHours, digits) },
  ];
  const period = { from: timestamp(from), until: timestamp(until), historyBegins: timestamp(start) };
  print(options, { ...period, complete: !short && gaps === 0, by, rows }, () =>
    output === "csv" ? csv(rows, columns(6)) : table(rows, columns(3)),
  );
}

function totals(uses: readonly Use[], keyOf: (use: Use) => Omit<Row, "gpuHours">): Row[] {
  const rows = new Map<string, Row>();
  for (const use of uses) {
    const key = keyOf(use);
    const id = JSON.stringify(key);
    rows.set(id, { ...key, gpuHours: (rows.get(id)?.gpuHours ?? 0) + use.gpuHours });
  }
  return [...rows.values()]
    .map((row) => ({ ...row, gpuHours: rounded(row.gpuHours, 6) }))
    .sort((a, b) => b.gpuHours - a.gpuHours);
}
