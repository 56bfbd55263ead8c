import { type Card, cardOf, utilizationOf } from "@remuda/client";
import { isForbidden } from "@remuda/core/kube";
import { GpuDevice, GpuQueue, groupBy } from "@remuda/core/resources";
import { note, type Output, print } from "../output/print.ts";
import { table } from "../output/table.ts";
import { bar, colourOf, rounded } from "../output/text.ts";
import type { Session } from "../session.ts";

interface Quota {
  name: string;
  namespaces: string[];
  used: number;
  guaranteed: number;
  limit: number | undefined;
  admitted: number;
  waiting: number;
  waitingGpus: number;
}

export async function gpus(session: Session, options: Output): Promise<void> {
  const [devices, queues] = await Promise.all([session.list(GpuDevice), session.list(GpuQueue)]).catch(
    (error: unknown) => {
      throw isForbidden(error)
        ? new Error(`${error.message}; the cards name every team's work, and \`remuda queues\` shows your own queue`)
        : error;
    },
  );
  const nodes = [...groupBy(devices, ({ status }) => status?.nodeName ?? "")]
    .map(([name, own]) => ({ name, cards: own.map(cardOf).sort((a, b) => a.index - b.index) }))
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const quotas = queues.map(quotaOf);

  print(options, { nodes, queues: quotas }, () => {
    if (nodes.length === 0) note("No GPUs were found on any node.");
    if (quotas.length === 0) note("There is no GpuQueue, so Remuda books no GPUs.");
    const tables = [
      nodes.length > 0 && cardTable(nodes, options.output === "wide"),
      quotas.length > 0 && quotaTable(quotas),
    ];
    return tables.filter(Boolean).join("\n\n");
  });
}

function quotaOf({ metadata: { name }, spec: { namespaces, guaranteed = 0, limit }, status = {} }: GpuQueue): Quota {
  const { used = 0, admitted = 0, waiting = 0, waitingGpus = 0 } = status;
  return { name, namespaces, used, guaranteed, limit, admitted, waiting, waitingGpus };
}

function cardTable(nodes: readonly { name: string; cards: Card[] }[], wide: boolean): string {
  const rows = nodes.flatMap(({ name, cards }) => cards.map((card) => ({ ...card, node: name })));
  const isMeasured = rows.some(({ measured }) => measured);
  return table(rows, [
    { title: "Node", cell: (row) => row.node },
    { title: "Card", cell: (row) => row.index },
    { title: "Model", cell: (row) => row.model },
    {
      title: "State",
      cell: ({ state, cordoned }) => (cordoned && state === "Healthy" ? "Cordoned" : state),
      colour: colourOf,
    },
    { title: "Booked", cell: ({ used }) => `${bar(used, 10)} ${String(Math.round(used * 100)).padStart(3)}%` },
    { title: "MiB", cell: (row) => row.memoryMiB && `${row.memoryUsedMiB}/${row.memoryMiB}` },
    { title: "Util", cell: utilizationOf, when: isMeasured },
    { title: "MiB in use", cell: (row) => row.measured?.memoryUsedMiB, when: isMeasured },
    { title: "UUID", cell: (row) => row.uuid, when: wide },
    { title: "Holders", cell: (row) => row.holders.join(", ") },
    { title: "Problem", cell: (row) => row.problem, when: rows.some(({ problem }) => problem) },
  ]);
}

function quotaTable(quotas: readonly Quota[]): string {
  const fullness = ({ used, guaranteed, limit }: Quota): number => used && used / (limit ?? guaranteed);
  return table(quotas, [
    { title: "Queue", cell: (row) => row.name },
    { title: "Used", cell: (row) => `${bar(fullness(row), 10)} ${rounded(row.used)}` },
    { title: "Guaranteed", cell: (row) => row.guaranteed },
    { title: "Limit", cell: (row) => row.limit },
    { title: "Admitted", cell: (row) => row.admitted },
    { title: "Waiting", cell: (row) => row.waiting && `${row.waiting} (${rounded(row.waitingGpus)} GPUs)` },
    { title: "Namespaces", cell: (row) => row.namespaces.join(",") },
  ]);
}
