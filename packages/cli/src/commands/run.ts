import { existsSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import {
  checkManifests,
  checkSubmission,
  expandSweep,
  type Folder,
  forecastOf,
  freshName,
  IGNORE_FILE,
  label,
  lookUp,
  mergeSettings,
  PROJECT_FILE,
  packFolder,
  planRun,
  type RunSettings,
  randomSuffix,
  readManifests,
  readProjectFile,
  readSettings,
  sizeOf,
  stemOf,
  submit,
  submitManifests,
} from "@remuda/client";
import type { Manifest } from "@remuda/core/resources";
import { submitAndFollow } from "../follow/submit-and-follow.ts";
import { note, toJson, toYaml } from "../output/print.ts";
import { plain } from "../output/text.ts";
import { inFlag } from "../program/options.ts";
import type { Session } from "../session.ts";

interface Options {
  name?: string;
  ray?: boolean;
  env?: string[];
  secret?: string[];
  volume?: string[];
  label?: string[];
  sweep?: string[];
  maxRunning?: string;
  folder: boolean;
  filename?: string;
  detach?: boolean;
  dryRun?: boolean;
  output?: "json" | "yaml";
}

const NO_FOLDER: Folder = { files: [], bytes: 0, credentials: [], outwardLinks: [], archive: Buffer.alloc(0) };

export async function run(session: Session, command: readonly string[], options: Options): Promise<void> {
  const { filename, detach, dryRun, output, folder: sendsFolder, ...shaping } = options;
  if (output && !dryRun) throw new Error("-o goes with --dry-run");
  if (filename) {
    const [extra] = command.length > 0 ? ["a command"] : Object.keys(shaping).map(flagOf);
    if (extra) throw new Error(`-f submits the file as it is, and cannot go with ${extra}`);
    return runFile(session, filename, options);
  }
  if (command.length === 0)
    throw new Error("give a command after --, as in `remuda run -- python train.py`, or a file with -f");
  if (options.maxRunning && !options.sweep) throw new Error("--max-running goes with --sweep");

  const { name = freshName(stemOf(command)), sweep: parameters, ...flags } = shaping;
  const defaults = existsSync(PROJECT_FILE) ? readProjectFile(PROJECT_FILE, readFileSync(PROJECT_FILE, "utf8")) : {};
  const settings = mergeSettings(defaults, settingsOf(flags));
  const sweep = parameters && expandSweep(parameters);
  const folder = sendsFolder ? await packFolder(".") : NO_FOLDER;
  const { kube, oneNamespace: namespace } = session;
  const request = { namespace, name, id: randomSuffix(), command, settings, sweep, folder };
  const submission = planRun(request, await lookUp(kube, namespace, settings));

  if (sendsFolder) describeFolder(folder, dryRun ? "Would send" : "Sending");
  if (!dryRun) return submitAndFollow(session, !detach, () => submit(kube, submission));
  await checkSubmission(kube, submission);
  const { jobs, runtime, secrets } = submission;
  if (output && secrets.length > 0)
    note(
      "The folder's Secrets are not printed, and no pod starts without them. For a manifest to submit, add --no-folder.",
    );
  if (sweep) note(`The sweep has ${jobs.length} jobs. The first:`);
  await showDryRun(session, options, jobs.slice(0, 1), [...jobs, ...(runtime ? [runtime] : [])]);
}

async function runFile(session: Session, file: string, options: Options): Promise<void> {
  const manifests =
    file === "-"
      ? readManifests("standard input", await text(process.stdin))
      : readManifests(
          file,
          inFlag("-f", () => readFileSync(file, "utf8")),
        );
  const { kube, oneNamespace: namespace } = session;
  const checked = await checkManifests(kube, manifests, { namespace, named: Boolean(session.options.namespace) });
  if (!options.dryRun) return submitAndFollow(session, !options.detach, () => submitManifests(kube, checked));
  const workloads = checked.filter(({ isWorkload }) => isWorkload);
  await showDryRun(
    session,
    options,
    workloads.map(({ manifest }) => manifest),
    checked.map(({ manifest }) => manifest),
  );
}

async function showDryRun(
  { kube }: Session,
  { output }: Options,
  workloads: readonly Manifest[],
  all: readonly Manifest[],
): Promise<void> {
  for (const workload of workloads) {
    const { starts, message } = await forecastOf(kube, workload, all);
    const line = `${label(String(workload.kind), workload.metadata.name)}: ${message}`;
    if (output) note(line);
    else console.log(plain(line));
    if (starts === "never" && !output) process.exitCode = 1;
  }
  if (output === "yaml") console.log(all.map(toYaml).join("\n---\n"));
  if (output === "json")
    console.log(toJson(all.length === 1 ? all[0] : { apiVersion: "v1", kind: "List", items: all }, 2));
}

function flagOf(setting: string): string {
  return `--${setting.replace(/^(secret|volume|label)s$/, "$1").replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

function settingsOf({
  ray,
  env,
  secret,
  volume,
  label: labels,
  ...others
}: Pick<Options, "ray" | "env" | "secret" | "volume" | "label">): RunSettings {
  const lists = {
    secrets: secret,
    volumes: volume,
    env: mapOf("--env", env, process.env),
    labels: mapOf("--label", labels, {}),
  };
  return readSettings({ ...others, ray: ray === undefined ? undefined : String(ray), ...lists }, flagOf);
}

function mapOf(flag: string, pairs: readonly string[] = [], inherited: NodeJS.ProcessEnv): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key = pair, value = inherited[pair]] = /^(.*?)=(.*)$/s.exec(pair) ?? [];
      if (typeof value !== "string") throw new Error(`${flag}: "${pair}" has no value; write ${pair}=VALUE`);
      return [key, value];
    }),
  );
}

function describeFolder({ files, bytes, credentials, outwardLinks }: Folder, verb: string): void {
  const some = (paths: readonly string[]): string =>
    `${paths.slice(0, 10).join(", ")}${paths.length > 10 ? ` and ${paths.length - 10} more` : ""}`;
  note(`${verb} ${files.length} file${files.length === 1 ? "" : "s"} (${sizeOf(bytes)}).`);
  if (credentials.length > 0) {
    note(
      `Left out, as they look like credentials: ${some(credentials)}. Use --secret, or send one with a line !PATH in ${IGNORE_FILE}.`,
    );
  }
  if (outwardLinks.length > 0)
    note(`These links point outside the folder, to what is not sent: ${some(outwardLinks)}.`);
}
