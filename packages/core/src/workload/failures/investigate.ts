// Finds which of an attempt's failures came first, and which logs to keep.
import { inParallel } from "../../kube/index.ts";
import { type AttemptRecord, clip, type FirstFailure, type KeptLog, type Pod } from "../../resources/index.ts";
import { DRIVER, type Replica } from "../replicas.ts";
import type { Disruption } from "./disruption.ts";
import { keptLines } from "./log-tail.ts";
import type { Symptom } from "./symptoms.ts";
import { type Diagnosis, diagnose, type LogEntry } from "./traceback.ts";

/** Why an attempt ends, where its kind knows that from something other than a container's exit. */
export interface AttemptEnding extends Disruption {
  exitCode?: number | undefined;
  /** The driver's last lines, where no pod has them. */
  output?: string | undefined;
}

export type Findings = Pick<AttemptRecord["spec"], "failure" | "logs">;

export interface Evidence {
  /** In order of rank. */
  replicas: readonly Replica[];
  /** Those that are new since `earlier` was found. */
  symptoms: readonly Symptom[];
  ending: AttemptEnding | undefined;
  earlier: Findings | undefined;
  readLog: (pod: Pod, source: { container: string; previous: boolean }) => Promise<LogEntry[]>;
  now: Date;
}

interface Suspect {
  failure: FirstFailure;
  log?: KeptLog | undefined;
}

const MOST_READ = 64;
const AT_ONCE = 16;
const MOST_FAILED_LOGS = 3;
/** A failure that an attempt outlived by this long is not why it ended. */
const SURVIVED_MS = 300_000;

export async function investigate(evidence: Evidence): Promise<Findings | undefined> {
  const { replicas, symptoms, ending, earlier, now } = evidence;

  // 1. Read the logs of the containers that exited first.
  const earliest = symptoms.toSorted((a, b) => (a.time ?? "~").localeCompare(b.time ?? "~"));
  const suspects = await examineInTurn(earliest, (symptom) => examineExit(symptom, evidence));
  const known = (): Suspect[] => [...(earlier ? [{ failure: earlier.failure }] : []), ...suspects].sort(byLikelihood);

  // 2. If they all lost a peer, the rank that failed may still be on its way out.
  if (!ending && known()[0]?.failure.secondary) {
    const exited = new Set(symptoms.map(({ pod }) => pod));
    const others = replicas.filter(({ pod }) => !exited.has(pod) && pod.status?.phase !== "Succeeded");
    suspects.push(...(await examineInTurn(others, (replica) => examineRunning(replica, evidence))));
  }

  // 3. Read the driver's log, and weigh what the kind itself knows.
  const driver =
    replicas.find(({ name }) => name === DRIVER) ?? replicas.find(({ name }) => name === "launcher-0") ?? replicas[0];
  const driverLog = await logOfDriver(driver, evidence);
  const [first] = known();
  const failure = ending
    ? weigh(first?.failure, failureOfEnding(ending, replicas, driverLog.entries, now))
    : first?.failure;
  if (!failure) return undefined;

  const logs = [...suspects.sort(byLikelihood).flatMap(({ log }) => log ?? []), ...(earlier?.logs ?? [])];
  return { failure, logs: chooseLogs(failure, logs, driverLog.kept, earlier) };
}

/** Stops after the first batch that has a failure of a program's own. */
async function examineInTurn<T>(
  items: readonly T[],
  examine: (item: T) => Promise<Suspect | undefined>,
): Promise<Suspect[]> {
  const suspects: Suspect[] = [];
  for (let start = 0; start < Math.min(items.length, MOST_READ); start += AT_ONCE) {
    await inParallel(items.slice(start, start + AT_ONCE), AT_ONCE, async (item) => {
      const suspect = await examine(item);
      if (suspect) suspects.push(suspect);
    });
    if (suspects.some(({ failure }) => !failure.secondary)) break;
  }
  return suspects;
}

async function examineExit(symptom: Symptom, { replicas, readLog, now }: Evidence): Promise<Suspect> {
  const { pod, message, exitCode } = symptom;
  const replica = replicas.find((each) => each.pod === pod);
  const read = symptom.log ? await readLog(pod, symptom.log) : [];
  const entries = read.length > 0 ? read : entriesOf(symptom.terminationMessage, symptom.time ?? now.toISOString());
  const { traceback, time = symptom.time ?? now.toISOString(), ...found } = diagnose(entries);
  const isPlain = symptom.cause === "Program";
  const cause = (isPlain && found.cause) || symptom.cause;
  const secondary = (isPlain && found.secondary) || undefined;
  return {
    failure: { cause, message: clip(message), time, ...placeOf(pod, replica), exitCode, traceback, secondary },
    log: replica && keptLog(replica, entries),
  };
}

async function examineRunning(replica: Replica, { readLog }: Evidence): Promise<Suspect | undefined> {
  const { pod, container } = replica;
  const entries = await readLog(pod, { container, previous: false });
  const { traceback, time, cause = "Program", secondary }: Diagnosis = diagnose(entries);
  if (!traceback || !time || secondary) return undefined;
  const message = `pod ${pod.metadata.name}: container ${container} raised an exception`;
  return { failure: { cause, message, time, ...placeOf(pod, replica), traceback }, log: keptLog(replica, entries) };
}

async function logOfDriver(
  driver: Replica | undefined,
  { ending, readLog, now }: Evidence,
): Promise<{ entries: LogEntry[]; kept: KeptLog | undefined }> {
  const isLost = ending?.cause === "NodeLost" && ending.pod?.spec.nodeName === driver?.pod.spec.nodeName;
  const entries = driver && !isLost ? await readLog(driver.pod, { container: driver.container, previous: false }) : [];
  if (ending?.output && (driver?.name !== DRIVER || entries.length === 0)) {
    const reported = entriesOf(ending.output, now.toISOString());
    return { entries: reported, kept: keptLog({ name: DRIVER, rank: undefined }, reported) };
  }
  return { entries, kept: driver && keptLog(driver, entries) };
}

function failureOfEnding(
  ending: AttemptEnding,
  replicas: readonly Replica[],
  driver: readonly LogEntry[],
  now: Date,
): FirstFailure {
  const { cause, pod, exitCode, output } = ending;
  const failure = { cause, message: clip(ending.message), time: now.toISOString(), exitCode };
  if (pod)
    return {
      ...failure,
      ...placeOf(
        pod,
        replicas.find((each) => each.pod.metadata.uid === pod.metadata.uid),
      ),
    };
  if (output === undefined) return failure;
  const found = diagnose(driver);
  const { node, pod: head } = placeOf(replicas[0]?.pod);
  return { ...failure, cause: found.cause ?? cause, replica: DRIVER, pod: head, node, traceback: found.traceback };
}

/** An interruption or a time limit is what ended the attempt. A program's failure may follow from an earlier one of a pod. */
function weigh(ofPods: FirstFailure | undefined, ending: FirstFailure): FirstFailure {
  if (!ofPods || (ofPods.cause === "Image" && ending.replica)) return ending;
  if (ofPods.cause === ending.cause && ofPods.pod === ending.pod) return ofPods;
  if (ending.cause !== "Program" && ending.cause !== "OutOfMemory") return ofPods.cause === "Image" ? ofPods : ending;
  const wasSurvived = ending.replica && Date.parse(ending.time) - Date.parse(ofPods.time) > SURVIVED_MS;
  if (wasSurvived || (ofPods.replica === DRIVER && ending.replica)) return ending;
  return { ...ofPods, traceback: ofPods.traceback ?? ending.traceback };
}

/** Exits are timed to the second and tracebacks to the nanosecond, so text order would not do. */
function byLikelihood({ failure: a }: Suspect, { failure: b }: Suspect): number {
  const doubt = ({ secondary, cause, exitCode }: FirstFailure): number =>
    cause === "Image" && !exitCode ? 2 : secondary ? 1 : 0;
  const lacksExit = ({ exitCode }: FirstFailure): number => Number(exitCode === undefined);
  return doubt(a) - doubt(b) || Date.parse(a.time) - Date.parse(b.time) || lacksExit(a) - lacksExit(b);
}

/** A container that crashes again keeps the log of its first crash. The driver's is the newest. */
function chooseLogs(
  failure: FirstFailure,
  failed: readonly KeptLog[],
  driver: KeptLog | undefined,
  earlier: Findings | undefined,
): KeptLog[] {
  const ofFirst = (failure.time === earlier?.failure.time ? earlier.logs : failed).filter(
    ({ replica }) => replica === failure.replica,
  );
  const byReplica = new Map<string, KeptLog>();
  for (const log of [...ofFirst, ...failed])
    if (!byReplica.has(log.replica) && (byReplica.size < MOST_FAILED_LOGS || (!driver && log.replica === DRIVER)))
      byReplica.set(log.replica, log);
  if (driver && !(driver.replica === failure.replica && byReplica.has(driver.replica) && driver.replica !== DRIVER))
    byReplica.set(driver.replica, driver);
  return [...byReplica.values()];
}

function entriesOf(output: string | undefined, time: string): LogEntry[] {
  return output
    ? output
        .trimEnd()
        .split("\n")
        .map((text) => ({ time, text }))
    : [];
}

function placeOf(pod: Pod | undefined, replica?: Replica): Pick<FirstFailure, "rank" | "replica" | "pod" | "node"> {
  return { rank: replica?.rank, replica: replica?.name, pod: pod?.metadata.name, node: pod?.spec.nodeName };
}

function keptLog({ name, rank }: Pick<Replica, "name" | "rank">, entries: readonly LogEntry[]): KeptLog | undefined {
  return entries.length > 0 ? { replica: name, rank, lines: keptLines(entries) } : undefined;
}
