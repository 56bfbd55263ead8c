import { listQueues, type QueueReport, startsIn } from "@remuda/client";
import { note, type Output, print } from "../output/print.ts";
import { table } from "../output/table.ts";
import { bar, plain, rounded } from "../output/text.ts";
import type { Session } from "../session.ts";

const SHOWN = 10;

export async function queues(session: Session, options: Output): Promise<void> {
  const { kube, namespace } = session;
  const reports = await listQueues(kube, namespace);
  print(options, reports, () => {
    if (reports.length > 0)
      return [quotaTable(reports), ...reports.flatMap((each) => waitingTable(each, options.output === "wide"))].join(
        "\n\n",
      );
    note(`No GpuQueue is known${namespace ? ` for namespace ${namespace}` : ""}.`);
    return "";
  });
}

function quotaTable(reports: readonly QueueReport[]): string {
  const fullness = ({ used, guaranteed, limit }: QueueReport): number => used && used / (limit ?? guaranteed);
  return table(reports, [
    { title: "Queue", cell: (row) => row.name },
    { title: "Used", cell: (row) => `${bar(fullness(row), 10)} ${rounded(row.used)}` },
    { title: "Guaranteed", cell: (row) => row.guaranteed },
    { title: "Borrowed", cell: (row) => rounded(row.borrowed) },
    { title: "Fair share", cell: (row) => row.fairShare },
    { title: "Limit", cell: (row) => row.limit },
    { title: "Admitted", cell: (row) => row.admitted },
    { title: "Waiting", cell: (row) => row.waiting && `${row.waiting} (${rounded(row.waitingGpus)} GPUs)` },
  ]);
}

function waitingTable({ name, waiters }: QueueReport, wide: boolean): string[] {
  if (waiters.length === 0) return [];
  const shown = wide ? waiters : waiters.slice(0, SHOWN);
  const rows = table(shown, [
    { title: "Place", cell: (row) => row.position },
    { title: "GPUs", cell: (row) => rounded(row.gpus) },
    { title: "Starts", cell: (row) => startsIn({ start: row }), when: shown.some(({ startsAt }) => startsAt) },
    { title: "Namespace", cell: (row) => row.namespace ?? "(another)" },
    { title: "Workload", cell: (row) => row.workload },
  ]);
  const more = shown.length < waiters.length ? `\nand ${waiters.length - shown.length} more; -o wide shows them` : "";
  return [`Waiting in ${plain(name)}:\n${rows}${more}`];
}
