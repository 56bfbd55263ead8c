import {
  findAnyTarget,
  findKind,
  groupSweeps,
  kindNamed,
  label,
  listedKinds,
  listWorkloads,
  progressOf,
  STATES,
  type Summary,
  splitTarget,
  startsIn,
  storedKindOf,
  sweepNamed,
  utilizationOf,
  type WorkloadFilter,
  watchWorkloads,
  whoAmI,
} from "@remuda/client";
import { note, type Output, print, toJson, toYaml } from "../output/print.ts";
import { estimated } from "../output/start.ts";
import { type Column, GrowingTable, table } from "../output/table.ts";
import { ago, colourOf } from "../output/text.ts";
import type { Session } from "../session.ts";

interface Options extends Output {
  selector?: string;
  state?: string;
  queue?: string;
  mine?: boolean;
  watch?: boolean;
}

export async function ls(session: Session, what: string | undefined, options: Options): Promise<void> {
  const { kube, namespace } = session;
  const { selector: labelSelector, queue } = options;
  const user = options.mine ? await whoAmI(kube) : undefined;
  const states = options.state?.split(",").map(stateNamed);
  const filter = { namespace, labelSelector, queue, user, states, ...(await scopeOf(session, what)) };
  const { rows: listed, forbidden } = await listWorkloads(kube, filter);
  const rows = options.output === "wide" && !options.watch ? await estimated(session, namespace, listed) : listed;
  if (forbidden.length > 0)
    note(`You may not list ${forbidden.map(({ plural }) => plural).join(", ")}, so they are left out.`);
  if (options.watch) {
    return watch(
      session,
      { ...filter, kinds: (filter.kinds ?? listedKinds).filter((kind) => !forbidden.includes(storedKindOf(kind))) },
      options,
    );
  }

  print(options, rows, () => {
    const shown = filter.sweep ? rows : groupSweeps(rows);
    if (shown.length > 0) return table(shown, columnsOf(shown, filter, options));
    const which = labelSelector || queue || user || states || what ? "such " : "";
    note(namespace ? `No ${which}workloads in namespace ${namespace}.` : `No ${which}workloads.`);
    return "";
  });
}

function stateNamed(text: string): string {
  const state = STATES.find((each) => each.toLowerCase() === text.trim().toLowerCase());
  if (!state) throw new Error(`--state: "${text}" is not one of ${STATES.join(", ")}`);
  return state;
}

/** A word is a kind if one has that name, and otherwise a workload or a sweep of the namespace. */
async function scopeOf(
  { kube, namespace }: Session,
  what: string | undefined,
): Promise<Pick<WorkloadFilter, "kinds" | "name" | "sweep">> {
  const sweep = what && sweepNamed(what);
  if (!what || sweep) return { sweep };
  const [first, name] = splitTarget(what);
  if (name || !namespace || kindNamed(first, listedKinds)) return { kinds: [findKind(first, listedKinds)], name };
  const target = await findAnyTarget(kube, namespace, what);
  if (target.sweep) return { sweep: target.sweep };
  return { kinds: target.workloads.map(({ kind }) => findKind(kind, listedKinds)), name: what };
}

function columnsOf(
  rows: readonly Summary[],
  { namespace, sweep }: WorkloadFilter,
  { output }: Options,
): Column<Summary>[] {
  const wide = output === "wide";
  const isSweep = ({ kind }: Summary): boolean => kind === "Sweep";
  return [
    { title: "Namespace", cell: (row) => row.namespace, when: !namespace },
    { title: "Name", cell: (row) => label(row.kind, row.name) },
    { title: "State", cell: (row) => row.state, colour: colourOf },
    { title: "Queue", cell: (row) => row.queue },
    { title: "GPUs", cell: (row) => row.gpus },
    { title: "Util", cell: utilizationOf, when: rows.some(utilizationOf) },
    { title: "Progress", cell: progressOf, when: rows.some(progressOf) },
    { title: "Age", cell: (row) => ago(row.created) },
    { title: "Owner", cell: (row) => row.owner, when: wide || rows.some((row) => row.owner) },
    { title: "Jobs", cell: (row) => (isSweep(row) ? row.message : undefined), when: !wide && rows.some(isSweep) },
    {
      title: "Values",
      cell: ({ values = {} }) =>
        Object.entries(values)
          .map((pair) => pair.join("="))
          .join(" "),
      when: Boolean(sweep),
    },
    { title: "User", cell: (row) => row.user, when: wide },
    { title: "Starts", cell: (row) => startsIn(row), when: rows.some(({ start }) => start) },
    { title: "Reason", cell: (row) => row.reason, when: wide },
    { title: "Message", cell: (row) => row.message, when: wide },
  ];
}

/** Prints a row again when what it shows has changed, and once more, as `Gone`, when it leaves the list. */
async function watch({ kube }: Session, filter: WorkloadFilter, options: Options): Promise<void> {
  const { output } = options;
  const isTable = output !== "json" && output !== "yaml";
  const gist = (row: Summary): string => {
    if (!isTable || output === "wide") return JSON.stringify(row);
    const { state, queue, gpus, progress, kind, message } = row;
    return JSON.stringify([state, queue, gpus, progress?.progressPercentage, kind === "Sweep" && message]);
  };
  let before = new Map<string, Summary>();
  let lines: GrowingTable<Summary> | undefined;

  for await (const all of watchWorkloads(kube, filter, { signal: new AbortController().signal, notify: note })) {
    const rows = isTable && !filter.sweep ? groupSweeps(all) : all;
    const after = new Map(rows.map((row) => [`${row.namespace}/${row.kind}/${row.name}`, row]));
    const changed = [
      ...[...before].filter(([key]) => !after.has(key)).map(([, row]) => ({ ...row, state: "Gone" })),
      ...[...after]
        .filter(([key, row]) => gist(row) !== gist(before.get(key) ?? { ...row, state: "" }))
        .map(([, row]) => row),
    ];
    before = after;
    if (changed.length === 0) continue;
    if (isTable) {
      // A column that no row needed at first, such as Progress, brings new titles.
      const columns = columnsOf(rows, filter, options);
      if (!lines?.shows(columns)) lines = new GrowingTable(columns);
      console.log(lines.add(changed));
    } else {
      for (const row of changed) console.log(output === "json" ? toJson(row) : `---\n${toYaml(row)}`);
    }
  }
}
