import { controllerOf, isDeleting, type KubeObject, lifecycleOf, workloadKinds } from "@remuda/core/resources";
import { findKind, label } from "../kinds.ts";
import { note, type Output, print } from "../output/print.ts";
import { table } from "../output/table.ts";
import { ago, colourOf } from "../output/text.ts";
import type { Session } from "../session.ts";

export interface Summary {
  kind: string;
  namespace: string | undefined;
  name: string;
  state: string;
  since: string | undefined;
  reason: string | undefined;
  message: string | undefined;
  queue: string | undefined;
  gpus: number;
  owner: string | undefined;
  created: string;
}

export function summaryOf(object: KubeObject): Summary {
  const { namespace, name, creationTimestamp: created } = object.metadata;
  const { phase = "Unknown", since, reason, message, queue, gpus = 0 } = lifecycleOf(object) ?? {};
  const controller = controllerOf(object);
  const owner = controller && label(controller.kind, controller.name);
  const state = isDeleting(object) ? "Terminating" : phase;
  return { kind: object.kind, namespace, name, state, since, reason, message, queue, gpus, owner, created };
}

export async function ls(session: Session, kind: string | undefined, options: Output): Promise<void> {
  const { namespace } = session;
  const kinds = kind ? [findKind(kind, workloadKinds)] : workloadKinds;
  const lists = await Promise.all(kinds.map((each) => session.list(each, { namespace })));
  const place = (row: Summary): string => `${row.namespace} ${row.name} ${row.kind}`;
  const rows = lists
    .flat()
    .map(summaryOf)
    .sort((a, b) => (place(a) < place(b) ? -1 : 1));
  const wide = options.output === "wide";

  print(options, rows, () => {
    if (rows.length === 0) note(namespace ? `No workloads in namespace ${namespace}.` : "No workloads.");
    if (rows.length === 0) return "";
    return table(rows, [
      { title: "Namespace", cell: (row) => row.namespace, when: !namespace },
      { title: "Name", cell: (row) => label(row.kind, row.name) },
      { title: "State", cell: (row) => row.state, colour: colourOf },
      { title: "Queue", cell: (row) => row.queue },
      { title: "GPUs", cell: (row) => row.gpus },
      { title: "Age", cell: (row) => ago(row.created) },
      { title: "Owner", cell: (row) => row.owner, when: wide || rows.some((row) => row.owner) },
      { title: "Reason", cell: (row) => row.reason, when: wide },
      { title: "Message", cell: (row) => row.message, when: wide },
    ]);
  });
}
